"""What the network should say of each cell: YuNet's answer, set right where the labels know better.

YuNet learned from ten times as many photos as there are here. Learning from these labels alone
would forget that, so they only raise its score on a face and lower it elsewhere.
"""

import functools
from typing import NamedTuple

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import Dataset

from recipes.detector.crops import Crops
from recipes.detector.network import YuNet
from recipes.detector.photos import IGNORED
from softbio.faces.candidates import STRIDES
from softbio.media.geometry import iou
from softbio.training.augment.photometric import degrade, recolour
from softbio.training.networks.model_file import to_onnx

TURNED = 3  # of each batch's pictures, the first are shown a second time, turned
RAISED = 0.75  # the power to which a score on a true face is taken
LOWERED = 0.1  # what is left of a score elsewhere
ON_A_FACE = 0.25  # the IoU of a cell's box with a labelled one
FAINT = 0.02  # a lower score is left as it is


class Lesson(NamedTuple):
    front: Tensor  # the trunk's input
    maps: list[Tensor]  # YuNet's final maps, for the upright pictures only, which come first
    cells: list[Tensor]  # for each stride, [pictures, 18, rows, columns]


class Lessons(Dataset):
    """Item n is the whole batch of step n."""

    def __init__(self, crops: Crops, teacher: YuNet) -> None:
        self.crops = crops
        self._files = [_as_onnx(teacher, outputs=7), _as_onnx(teacher.front, outputs=1)]

    @functools.cached_property
    def _sessions(self) -> list[onnxruntime.InferenceSession]:
        """Opened in the worker. On a CPU they are twice as fast as torch."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        return [onnxruntime.InferenceSession(file, options) for file in self._files]

    def _run(self, which: int, images: Tensor) -> list[Tensor]:
        """One picture at a time, which keeps its maps in the processor's cache."""
        planes = images.contiguous().numpy()
        answers = [self._sessions[which].run(None, {"input": image[None]}) for image in planes]
        return [torch.from_numpy(np.concatenate(parts)) for parts in zip(*answers, strict=True)]

    def __getitem__(self, step: int) -> Lesson:
        pictures, faces = self.crops.batch(step)
        torch.manual_seed(step)
        images = torch.from_numpy(pictures).permute(0, 3, 1, 2) / 255
        images[::3] = recolour(images[::3])
        images = degrade(images, smallest=0.45).mul_(255).flip(1)
        front, *rest = self._run(0, images)
        cells = [_corrected(x, stride, faces) for x, stride in zip(rest[3:], STRIDES, strict=True)]
        turns = 1 + step % 3
        (turned,) = self._run(1, images[:TURNED].rot90(-turns, (2, 3)))
        cells = [torch.cat([level, _turned(level[:TURNED], turns)]) for level in cells]
        front, *maps = (
            x.contiguous(memory_format=torch.channels_last)
            for x in (torch.cat([front, turned]), *rest[:3])
        )
        return Lesson(front, maps, cells)


def _as_onnx(module: nn.Module, outputs: int) -> bytes:
    names, free = [f"output_{index}" for index in range(outputs)], {2: "height", 3: "width"}
    return to_onnx(module, torch.zeros(1, 3, 64, 64), "input", names, free).SerializeToString()


def _corrected(cells: Tensor, stride: int, faces: list[np.ndarray]) -> Tensor:
    """YuNet's cells with their scores set right, and three more of 0 for turned faces."""
    for picture, labelled in zip(cells.numpy(), faces, strict=True):
        rows, columns = np.nonzero(picture[0] > FAINT)
        found = picture[:, rows, columns].T
        centres = (np.column_stack([columns, rows]) + found[:, 1:3]) * stride
        halves = np.exp(found[:, 3:5]) * stride / 2
        near = iou(np.hstack([centres - halves, centres + halves]), labelled[:, 1:5]) > ON_A_FACE
        state = (near * labelled[:, 0]).max(axis=1, initial=0)
        scores = found[:, 0]
        picture[0, rows, columns] = np.select(
            [state > IGNORED, state == IGNORED], [scores**RAISED, scores], LOWERED * scores
        )
    return torch.cat([F.pad(cells[:, :1], (0, 0, 0, 0, 0, 3)), cells[:, 1:]], dim=1)


def _turned(cells: Tensor, turns: int) -> Tensor:
    """The cells for the same pictures after `turns` clockwise. Their landmarks are never used."""
    cells = cells.rot90(-turns, (2, 3)).clone()
    cells[:, :4] = cells[:, :4].roll(turns, dims=1)
    for _ in range(turns):
        x, y, width, height = cells[:, 4:8].unbind(dim=1)
        cells[:, 4:8] = torch.stack([1 - y, x, height, width], dim=1)
    return cells
