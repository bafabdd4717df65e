"""The default model as the fast teacher. Of faces' gender and age it knows more than DINOv2."""

import zlib

import torch
from torch import Tensor, nn

from softbio.core.tasks import Task
from softbio.data.crops import FaceCropper
from softbio.faces.detector import Detector
from softbio.runtime.model import Model
from softbio.runtime.names import bundled_file
from softbio.training.networks.model_file import load_network
from softbio.training.teachers.features import Encoder


class _Features(nn.Module):
    """Zeros for the blank that stands for a missing face."""

    def __init__(self) -> None:
        super().__init__()
        self.network = load_network(bundled_file("default"))[0]

    def forward(self, images: Tensor) -> Tensor:
        has_face = images.amax(dim=(1, 2, 3)) > -1
        return self.network.forward_features((images + 1) / 2) * has_face[:, None]


def face_encoder(detector: Detector) -> tuple[Encoder, FaceCropper]:
    """The encoder, and the view that it needs: each image's main face, aligned."""
    model = Model(bundled_file("default"))
    name, crop = f"default-{zlib.crc32(model.path.read_bytes()):08x}", model.info.crop
    return Encoder(name, crop.width, _Features, operations=3e8), FaceCropper(crop, detector)


@torch.no_grad()
def bundled_answers(features: Tensor) -> dict[Task, Tensor]:
    """The model's own probabilities, from its encoder's features."""
    network = load_network(bundled_file("default"))[0]
    logits = network.classify(features)
    return {task: z.softmax(dim=1) for task, z in zip(network.heads.tasks, logits, strict=True)}
