"""What the teacher says of each training face and of blends of two, asked once and stored.

A blend is a new picture that costs no label. On so few faces, that is what lets a small network
come close to its teacher.
"""

from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional as F

from recipes.gender_age.faces import Faces
from recipes.gender_age.views import places
from recipes.schedule import DEVICE
from softbio.runtime.large_network import SIZE, LargeNetwork

FILE = "lessons.safetensors"
FEATURES = 32  # principal components of the teacher's features

# For each picture: "pairs", the two faces; "ramps", which say how much of the second shows where;
# the teacher's "outputs" and "features". The faces themselves come first, in order.
Lessons = dict[str, Tensor]


def blend(faces: Faces, pairs: Tensor, ramps: Tensor) -> Tensor:
    grid = places(faces.pixels.shape[1])
    across, down, level = ramps.float().T[..., None, None, None]
    share = (across * grid.real + down * grid.imag + level).sigmoid()
    return torch.lerp(faces.images(pairs[:, 0]), faces.images(pairs[:, 1]), share)


@torch.no_grad()
def ask(network: LargeNetwork, images: Callable[[Tensor], Tensor], count: int) -> Tensor:
    """The teacher's features for the pictures 0 to `count` - 1."""
    parts = []
    for indices in torch.arange(count, device=DEVICE).split(256 if DEVICE.type == "cuda" else 8):
        resized = F.interpolate(images(indices), SIZE, mode="bilinear")
        parts.append(network.forward_features(resized.to(next(network.parameters()).dtype)))
    return torch.cat(parts)


def weights(faces: Faces, outputs: Tensor) -> Tensor:
    """How often to show each face: more if its age is rare, or its gender hard to tell."""
    rarity = faces.bands.bincount()[faces.bands] ** -0.35
    return rarity * (1 + 2 * (-outputs[: len(faces), 0].abs() / 3).exp())


@torch.no_grad()
def prepare(network: LargeNetwork, faces: Faces, blends: int, folder: Path) -> None:
    torch.manual_seed(0)
    plain = ask(network, faces.images, len(faces))
    pairs = weights(faces, network.head(plain)).multinomial(2 * blends, True).view(-1, 2)
    # Two thirds fade evenly from one face to the other, and the rest along a soft edge.
    ramps = (
        torch.randn(blends, 3, device=DEVICE) * 5 * (torch.rand(blends, 1, device=DEVICE) < 0.35)
    )
    ramps[:, 2] = torch.empty(blends, device=DEVICE).uniform_(0.15, 0.5).logit()
    ramps = ramps.half()
    mixed = ask(network, lambda indices: blend(faces, pairs[indices], ramps[indices]), blends)
    features = torch.cat([plain, mixed])
    standard = network.head[0](features)
    _, sizes, axes = torch.pca_lowrank(standard[: len(faces)], FEATURES, niter=6)
    components = standard @ axes / sizes.sqrt()  # halfway to white, so the first do not rule
    alone = torch.arange(len(faces), device=DEVICE)[:, None].expand(-1, 2)
    lessons = {
        "pairs": torch.cat([alone, pairs]).int(),
        "ramps": F.pad(ramps, (0, 0, len(faces), 0)),
        "outputs": network.head(features).half(),
        "features": (components / components.std()).half(),
    }
    save_file({k: v.cpu().contiguous() for k, v in lessons.items()}, folder / FILE)


def load(folder: Path) -> Lessons:
    return load_file(folder / FILE, DEVICE.type)
