"""A decoder's picture, made upright and square-pixelled when it is asked for."""

import threading
from dataclasses import dataclass

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from softbio.media.frames import thumbnail
from softbio.media.geometry import resize
from softbio.media.orientation import Orientation, Size

_PLANAR_420 = ("yuv420p", "yuvj420p")
_LUMA_FIRST = (*_PLANAR_420, "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12", "gray")
_MAX_STRETCH = 4  # real pixels are at most 3 times as wide as tall; more is a damaged tag
_reformatters = threading.local()


def pixel_aspect(stream: av.VideoStream) -> float:
    """A pixel's width over its height."""
    aspect = float(stream.sample_aspect_ratio or 1)
    return aspect if 1 / _MAX_STRETCH <= aspect <= _MAX_STRETCH else 1


def orientation_of(frame: av.VideoFrame) -> Orientation:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    return Orientation() if matrix is None else Orientation.from_display_matrix(bytes(matrix))


@dataclass(frozen=True)
class DecodedPicture:
    frame: av.VideoFrame
    orientation: Orientation
    pixel_aspect: float

    @property
    def size(self) -> Size:
        """Pixels become square by stretching, never by squeezing, so that no detail is lost."""
        aspect = self.pixel_aspect
        height = round(self.frame.height / min(aspect, 1))
        return self.orientation.turned((height, round(self.frame.width * max(aspect, 1))))

    def rgb(self, size: Size) -> np.ndarray:
        frame, (height, width) = self.frame, self.orientation.turned(size)
        if width < frame.width and frame.format.name in _PLANAR_420:
            frame = _shrunk(frame, height + height % 2, width + width % 2)
        return self.orientation.upright(resize(_converted(frame, "rgb24"), height, width))

    def grey(self, size: Size) -> np.ndarray:
        if self.frame.format.name in _LUMA_FIRST:
            luma = _view(self.frame.planes[0])
        else:
            luma = _converted(self.frame, "gray")
        return self.orientation.upright(thumbnail(luma, self.orientation.turned(size)))


def _view(plane: av.video.plane.VideoPlane) -> np.ndarray:
    shape, strides = (plane.height, plane.width), (plane.line_size, 1)
    return np.ndarray(shape, np.uint8, plane, strides=strides)


def _shrunk(frame: av.VideoFrame, height: int, width: int) -> av.VideoFrame:
    """OpenCV scales the three planes several times faster than FFmpeg does."""
    small = av.VideoFrame(width, height, frame.format.name)
    small.colorspace, small.color_range = frame.colorspace, frame.color_range
    for source, target in zip(frame.planes, small.planes, strict=True):
        _view(target)[:] = resize(_view(source), target.height, target.width)
    return small


def _converted(frame: av.VideoFrame, pixel_format: str) -> np.ndarray:
    # Setting a reformatter up costs more than using it, and two threads cannot share one.
    cache = vars(_reformatters)
    key = f"{frame.width}x{frame.height} {frame.format.name} to {pixel_format}"
    if key not in cache:
        if len(cache) >= 8:  # more than the sizes that one video is looked at in
            cache.clear()
        cache[key] = VideoReformatter()
    return cache[key].reformat(frame, format=pixel_format, threads=1).to_ndarray()
