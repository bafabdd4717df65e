"""Write annotated video that ordinary players open."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

_TICKS = 1000  # a second; frames keep their own times, so a variable frame rate plays true


class VideoWriter:
    """H.264 in MP4, written in fragments so that even a killed process leaves a file that plays."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path, self._last = path, -1
        self._output: tuple[av.container.OutputContainer, av.VideoStream] | None = None

    def write(self, time: float, image: np.ndarray) -> None:
        if not self._output:
            flags = {"movflags": "frag_keyframe+empty_moov+default_base_moof"}
            container = av.open(f"file:{self._path}", "w", format="mp4", options=flags)
            stream = container.add_stream(
                "libx264", 30, {"preset": "superfast", "g": "60", "bf": "0"}
            )
            assert isinstance(stream, av.VideoStream)
            stream.height, stream.width = (side + side % 2 for side in image.shape[:2])
            stream.pix_fmt, stream.codec_context.time_base = "yuv420p", Fraction(1, _TICKS)
            self._output = container, stream
        container, stream = self._output
        frame = av.VideoFrame.from_ndarray(image, "rgb24")
        self._last = max(self._last + 1, round(time * _TICKS))
        frame.pts, frame.time_base = self._last, Fraction(1, _TICKS)
        container.mux(stream.encode(frame))

    def close(self) -> None:
        if self._output:
            container, stream = self._output
            with container:
                container.mux(stream.encode())
