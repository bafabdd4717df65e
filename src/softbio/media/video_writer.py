"""Write annotated video that ordinary players open."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from softbio.core.files import blaming
from softbio.core.threads import cores

_TICKS = 1000  # a second; frames keep their own times, so a variable frame rate plays true
_FRAGMENTED = {"movflags": "frag_keyframe+empty_moov+default_base_moof"}
_H264 = {"preset": "superfast", "g": "60", "bf": "0"}  # each keyframe ends a fragment


class _Pending(list[bytes]):
    """What FFmpeg writes to, as it does not always report that a write to a real file failed."""

    def write(self, data: bytes) -> int:
        self.append(data)
        return len(data)


class VideoWriter:
    """H.264 in MP4, written in fragments so that even a killed process leaves a file that plays.

    The file is made at the first frame. `write` and `close` raise OSError if the disk is full.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._last_tick, self._pending = path, -1, _Pending()
        self._output: tuple[av.container.OutputContainer, av.VideoStream] | None = None

    def write(self, time: float, image: np.ndarray) -> None:
        """Add the RGB `image` at `time` seconds. Images of another size are scaled to the first's."""
        container, stream = self._output = self._output or self._open(*image.shape[:2])
        frame = av.VideoFrame.from_ndarray(image, "rgb24")
        self._last_tick = max(self._last_tick + 1, round(time * _TICKS))
        frame.pts, frame.time_base = self._last_tick, Fraction(1, _TICKS)
        container.mux(stream.encode(frame))
        self._save()

    def close(self) -> None:
        if self._output:
            (container, stream), self._output = self._output, None
            with container:
                container.mux(stream.encode())
            self._save()

    def _open(self, height: int, width: int) -> tuple[av.container.OutputContainer, av.VideoStream]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.write_bytes(b"")
        container = av.open(self._pending, "w", format="mp4", container_options=_FRAGMENTED)
        stream = container.add_stream("libx264", 30, _H264)
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.height, encoder.width = height + height % 2, width + width % 2  # as 4:2:0 needs
        encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, _TICKS)
        encoder.thread_count = cores()
        return container, stream

    def _save(self) -> None:
        if data := b"".join(self._pending):
            self._pending.clear()
            with blaming(self._path), self._path.open("ab") as file:
                file.write(data)
