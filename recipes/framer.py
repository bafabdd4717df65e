"""Train the framer: python -m recipes.framer FAIRFACE WIDE OUT

The framer is a very small network that says how a crop's face is turned, scaled and shifted from
FairFace's framing. It learns from FairFace's training faces, cut carelessly in known ways. WIDE
holds some of them as JPEG files with FairFace's margin of 1.25, to lend the rest hair, shoulders
and a background. It writes OUT/framer.onnx, in a few minutes.
"""

import argparse
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recipes.gender_age import faces, views
from recipes.schedule import Schedule
from recipes.soap import Soap
from softbio.faces.framing import SIDE
from softbio.media.geometry import resize
from softbio.media.images import load_image
from softbio.runtime.model import INPUT
from softbio.training.augment.photometric import recolour, sometimes
from softbio.training.engine.memory import keep_freed_memory
from softbio.training.networks.model_file import to_onnx

FACES, STEPS, BATCH, RATE = 12_000, 5000, 128, 4e-3
FACE_SIDE, SCENE_SIDE = 48, 112  # margins of 0.25 and 1.25, at one scale
_BORDER = (SCENE_SIDE - FACE_SIDE) // 2
_LAYERS = ((3, 16, 2), (16, 24, 2), (24, 32, 1), (32, 48, 2))  # channels in and out, and stride


class Network(nn.Sequential):
    """The face's log size, angle, x and y, and then the log of each one's expected error."""

    def __init__(self) -> None:
        blocks = (
            nn.Sequential(nn.Conv2d(a, b, 3, stride, 1, bias=False), nn.BatchNorm2d(b), nn.ReLU())
            for a, b, stride in _LAYERS
        )
        width = _LAYERS[-1][1] * (SIDE // 8) ** 2
        dense = nn.Linear(width, 64, bias=False), nn.BatchNorm1d(64), nn.ReLU(), nn.Linear(64, 8)
        super().__init__(*blocks, nn.Flatten(), *dense)


class Deployed(nn.Module):
    """uint8 [n, SIDE, SIDE, 3] in; the framing and its expected error out."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.network(image.permute(0, 3, 1, 2).float() * (1 / 255))
        return outputs[:, :4], outputs[:, 4:].exp()


def _read(paths: list[str], side: int) -> Tensor:
    pixels = np.stack([resize(load_image(path), side, side) for path in paths])
    return torch.from_numpy(pixels).permute(0, 3, 1, 2)


def _scenes(close: Tensor, wide: Tensor) -> Tensor:
    """Faces with surroundings: their own, another's, their edges drawn out, or one colour."""
    own, lent, drawn_out, plain = (BATCH // 8 * eighths for eighths in (1, 4, 2, 1))
    middles = close[torch.randint(len(close), (BATCH - own,))] / 255
    template = views.template().expand(len(middles), -1)
    middles = views.cover(middles, template)[torch.randperm(len(middles))]
    scenes = F.pad(middles, (_BORDER,) * 4, "replicate")
    around = wide[torch.randint(len(wide), (own + lent,))] / 255
    places = torch.view_as_real(views.places(SCENE_SIDE)).abs().amax(dim=-1)
    past_face = places * SCENE_SIDE / FACE_SIDE - 1
    scenes[:lent].lerp_(around[own:], (past_face * 4 + 0.5).clamp(0, 1))
    colours = torch.rand(plain, 3, 1, 1) * sometimes(scenes[:plain], 0.5)
    scenes[lent + drawn_out :].lerp_(colours, (past_face > 0).float())
    return torch.cat([around[:own], scenes])


def lesson(close: Tensor, wide: Tensor) -> tuple[Tensor, Tensor]:
    """A batch of crops, and where the face is in each, as `softbio.faces.framing` describes it."""
    size = torch.empty(BATCH).uniform_(-0.85, 0.55)
    angle = torch.empty(BATCH).uniform_(-0.8, 0.8)
    centre = torch.empty(2, BATCH).uniform_(-0.3, 0.3)
    framing = torch.stack([size, angle, *centre], dim=1)
    framing *= torch.where(torch.rand(BATCH, 4) < 0.4, 0.2, 1)  # most crops get most of it right
    turn, shift = torch.view_as_complex(framing.view(-1, 2, 2)).T[..., None, None]
    grid = (views.places(2 * SIDE) - shift) / turn.exp()
    grid = torch.where(torch.rand(BATCH, 1, 1) < 0.5, grid, -grid.conj()) * FACE_SIDE / SCENE_SIDE
    crops = views.sample(_scenes(close, wide), grid, "border")
    return recolour(F.avg_pool2d(crops, 2)), framing


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    for name in ("fairface", "wide", "out"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    keep_freed_memory()
    args.out.mkdir(parents=True, exist_ok=True)
    labelled = faces.split(args.fairface, args.out)["labelled"][:FACES]
    close = _read([sample.path for sample in labelled], FACE_SIDE)
    wide = _read(sorted(map(str, args.wide.glob("*.jpg"))), SCENE_SIDE)
    torch.manual_seed(0)
    network = Network()
    optimizer = Soap(
        {"params": [p], "peak_rate": RATE, "weight_decay": 0.02 * (p.ndim > 1)}
        for p in network.parameters()
    )
    schedule = Schedule(args.out / "framer.safetensors", network, optimizer, STEPS)
    while schedule.progress < 1:
        torch.manual_seed(schedule.step)
        crops, framing = lesson(close, wide)
        estimates, log_errors = network(crops).split(4, dim=1)
        errors = (estimates - framing).abs()
        surprise = errors.detach() / log_errors.exp() + log_errors  # of a Laplace distribution
        schedule.update({"error": 10 * errors.mean(), "surprise": 0.3 * surprise.mean()})
    example = torch.zeros(2, SIDE, SIDE, 3, dtype=torch.uint8)
    model = to_onnx(Deployed(network), example, INPUT, ("framing", "error"), {0: "crops"})
    onnx.save(model, args.out / "framer.onnx")


if __name__ == "__main__":
    main()
