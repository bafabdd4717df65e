"""Reading a video file or a network stream with FFmpeg."""

import time
from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import av
from av.container import InputContainer
from av.format import Flags

from softbio.core.errors import UnreadableError
from softbio.core.files import PathLike
from softbio.media import secure_hls
from softbio.media.certificates import refusal, tls_context, tls_options
from softbio.media.clocks import StampClock
from softbio.media.decoded import DecodedPicture, orientation_of, pixel_aspect
from softbio.media.frames import Shot
from softbio.media.pixels import MAX_PIXELS
from softbio.media.sources import is_url

# Seconds of silence after which a stream counts as broken. HLS is silent for a whole segment.
RTSP_TIMEOUT, HTTP_TIMEOUT = 10.0, 30.0
_LOCAL = {"protocol_whitelist": "file"}  # a playlist on disk must not reach the network
_NETWORK = {
    "protocol_whitelist": "http,https,rtsp,rtsps,rtp,tcp,udp,tls,crypto",
    "fpsprobesize": "0",  # do not wait for dozens of frames to measure a rate that is not needed
}
# Sound is not asked for: it would also keep a connection alive after its pictures had stopped.
_RTSP = {"rtsp_transport": "tcp", "allowed_media_types": "video"}
_HLS = {"live_start_index": "-1"}  # join at the newest segment
# PyAV 19 reads tags in any code page by itself, and no longer takes this argument.
_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
)
_UNSTAMPED = ("mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc")  # FFmpeg makes their stamps up
_ENDLESS = ("mpjpeg", "hls", "rtsp")  # these are never a file that is being downloaded
_DEFAULT_RATE = 25  # frames a second, as players assume
_MISSING_END = 1.0  # seconds by which a whole file may fall short of its stated length
_DENSE_STEP = 0.051  # seconds; video of 20 frames a second or more has frames to spare
_LONGEST_SKIP = 0.17  # seconds; three frames skipped in a row at 24 a second
_SEGMENT_PACKETS = 2000  # half a minute at 60 frames a second


class StreamReader:
    """Reads a file or an address. Each `read` is one connection, or one pass through the file."""

    def __init__(
        self, source: str, threads: int, ca_file: PathLike | None, every_frame: bool
    ) -> None:
        self._source, self._threads, self._ca_file = source, threads, ca_file
        self._every_frame = every_frame
        self._remote = is_url(source)
        if self._remote:  # FFmpeg knows schemes in lower case only
            scheme, rest = source.split(":", 1)
            self._source = f"{scheme.lower()}:{rest}"
        self.live = self._remote  # until an address turns out to have an end
        self.may_be_download = False  # a stream with no stated length, which may have an end
        self.recorded: datetime | None = None
        self._was_live = False
        self._first_packet: tuple[int | None, bytes] | None = None
        self._played: deque[tuple[int | None, int]] = deque(maxlen=_SEGMENT_PACKETS)

    def read(self) -> Iterator[Shot]:
        """Ends with the video. Raises UnreadableError, with the cause, when the video breaks off."""
        silence, since = 0.0, time.monotonic()
        try:
            for shot in self._connection():
                silence = max(silence, time.monotonic() - since)
                yield shot
                since = time.monotonic()
        except UnreadableError:
            # A relay whose camera has stalled also gives the same start again.
            stalled = max(silence, time.monotonic() - since) >= HTTP_TIMEOUT
            if stalled or not (self.may_be_download and self._starts_over()):
                raise

    def _connection(self) -> Iterator[Shot]:
        self.may_be_download = False
        try:
            with self._open() as container:
                stream = self._prepare(container)
                yield from self._shots(container, stream)
        except (av.FFmpegError, OSError) as error:
            # The error's full text would repeat the address, with its password.
            cause = None if isinstance(error, av.error.ExitError) else error.strerror
            raise UnreadableError(cause or "no answer") from None
        if self.live:
            raise UnreadableError("it ended")

    def _open(self) -> InputContainer:
        if not self._remote:
            return av.open(f"file:{self._source}", container_options=_LOCAL, **_TAGS)
        try:
            return self._connect()
        except av.FFmpegError, UnreadableError:
            if cause := refusal(self._source, self._ca_file):
                raise UnreadableError(cause) from None
            raise

    def _connect(self) -> InputContainer:
        # PyAV warns of each option that a source has no use for.
        address, options, timeout = self._source, dict(_NETWORK), HTTP_TIMEOUT
        if address.startswith("rtsp"):
            options, timeout = options | _RTSP, RTSP_TIMEOUT
        elif ".m3u8" in address.lower():
            options |= _HLS
            if address.startswith("https:"):
                return self._connect_secure_hls(options)
        if address.startswith(("https:", "rtsps:")):
            options |= tls_options(address, self._ca_file)
        return av.open(address, container_options=options, timeout=timeout, **_TAGS)

    def _connect_secure_hls(self, options: dict[str, str]) -> InputContainer:
        fetcher = secure_hls.Fetcher(tls_context(self._source, self._ca_file), HTTP_TIMEOUT)
        try:
            return av.open(
                fetcher.resolve(self._source),
                container_options=options | secure_hls.OPTIONS,
                timeout=HTTP_TIMEOUT,
                io_open=fetcher.open,
                **_TAGS,
            )
        except av.FFmpegError:
            if fetcher.failure:
                raise UnreadableError(fetcher.failure) from None
            raise

    def _prepare(self, container: InputContainer) -> av.VideoStream:
        """Choose the stream, learn what kind of source this is, and set its decoder up."""
        stream = container.streams.best("video") or next(iter(container.streams.video), None)
        if not isinstance(stream, av.VideoStream):
            raise UnreadableError("it has no pictures")
        if (decoder := stream.codec_context) is None:
            raise UnreadableError("there is no decoder for its codec")
        if decoder.width * decoder.height > MAX_PIXELS:
            raise UnreadableError("its frames are past the pixel limit")
        plain = container.format.name not in _ENDLESS
        has_end = bool(container.duration) or (plain and (container.size or 0) > 0)
        if self._was_live and has_end:  # what is left of an HLS broadcast is its recording
            raise UnreadableError("it ended")
        self._was_live = self.live = self._remote and not has_end
        self.may_be_download = self.live and plain
        self.recorded = _recording_time(container.metadata)
        # A thread for each frame is faster than one for each slice, but holds frames back.
        decoder.thread_type = "SLICE" if self.live else "AUTO"
        decoder.thread_count = self._threads
        decoder.options = {"max_pixels": str(MAX_PIXELS)}
        return stream

    def _shots(self, container: InputContainer, stream: av.VideoStream) -> Iterator[Shot]:
        by_arrival = self.live and container.format.name in _UNSTAMPED
        clock = StampClock(
            1 / float(stream.average_rate or stream.guessed_rate or _DEFAULT_RATE),
            live=self.live,
            keep_holes=not _may_leap(container),
        )
        orientation, aspect = None, pixel_aspect(stream)
        stamped = container.format.name not in (*_UNSTAMPED, "avi")
        skipper = _Skipper(stream) if stamped and not self._every_frame else None
        for packet in self._packets(container, stream):
            try:
                frames = packet.decode()
            except av.FFmpegError:  # the next keyframe mends the picture
                continue
            for frame in frames:
                orientation = orientation or orientation_of(frame)
                stamp = time.monotonic() if by_arrival else _stamp(frame, container)
                position, after_gap = clock.tick(stamp)
                if skipper:
                    skipper.update(position, after_gap)
                yield Shot(DecodedPicture(frame, orientation, aspect), position, after_gap)
        if orientation is None and not self.live:
            raise UnreadableError("none of its frames could be decoded")

    def _packets(self, container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
        """The stream's packets. Those of the sound are read too, as they count in a file's length."""
        # A playlist that has stopped growing offers its last segment to each new connection.
        played = set(self._played) if container.format.name == "hls" else ()
        count, end = 0, 0.0
        for packet in container.demux():
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                end = max(end, (stamp + (packet.duration or 0)) * float(packet.time_base))
            if packet.stream is not stream or (packet.pts, packet.size) in played:
                continue
            if packet.size:  # an empty packet only drains the decoder
                if not count:
                    self._first_packet = packet.pts, bytes(packet)
                count += 1
                self._played.append((packet.pts, packet.size))
            yield packet
        promised = _promised_end(container, stream)
        if end < promised - _MISSING_END and not 0 < stream.frames <= count:
            raise UnreadableError(f"it stops after {end:.1f} of {promised:.1f} s")

    def _starts_over(self) -> bool:
        """Whether the address gives the same start again: then it was a file, and it is finished."""
        try:
            with self._open() as container:
                packet = next(container.demux(video=0))
                return (packet.pts, bytes(packet)) == self._first_packet
        except av.FFmpegError, OSError, UnreadableError, IndexError:
            return False


class _Skipper:
    """Leaves frames that no other depends on undecoded, for as long as enough others remain."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._decoder, self._position, self._refused = stream.codec_context, 0.0, False

    def update(self, position: float, after_gap: bool) -> None:
        step, self._position = position - self._position, position
        if after_gap or self._refused:
            return
        if step > _LONGEST_SKIP:
            self._decoder.skip_frame, self._refused = "DEFAULT", True
        elif 0 < step <= _DENSE_STEP:
            self._decoder.skip_frame = "NONREF"


def _stamp(frame: av.VideoFrame, container: InputContainer) -> float | None:
    if container.format.name == "avi":  # it stores no times of showing, and FFmpeg's guess jumps
        return None if frame.dts is None else frame.dts * float(frame.time_base or 0)
    return frame.time


def _may_leap(container: InputContainer) -> bool:
    """Whether this is a format, such as MPEG-TS, that is joined end to end with any stamps."""
    return bool(container.format.flags & Flags.ts_discont.value)


def _promised_end(container: InputContainer, stream: av.VideoStream) -> float:
    """The stamp at which the file's header says that it ends, or 0."""
    if _may_leap(container) or container.format.name in _UNSTAMPED:  # FFmpeg estimates these
        return 0.0
    # In AVI a frame is one tick, and FFmpeg shortens the duration to fit a cut file.
    ticks = stream.frames if container.format.name == "avi" else stream.duration
    if ticks and stream.time_base:
        return ((stream.start_time or 0) + ticks) * float(stream.time_base)
    return (container.duration or 0) / av.time_base  # Matroska counts this from 0, not its start


def _recording_time(tags: dict[str, str]) -> datetime | None:
    """Apple's tag keeps the time zone; the common one is in UTC."""
    text = tags.get("com.apple.quicktime.creationdate") or tags.get("creation_time") or ""
    try:
        date = datetime.fromisoformat(text)
    except ValueError:
        return None
    if not 2001 < date.year < 9999:  # a camera whose clock was never set starts in 1970 or 2000
        return None
    return date if date.tzinfo else date.replace(tzinfo=UTC)
