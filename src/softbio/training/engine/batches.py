"""Which images each step sees. A step's rows depend only on the seed and the step's number."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from softbio.data.faces import Faces


@dataclass(frozen=True)
class Batch:
    rows: Tensor  # on the training device, like the rest
    targets: Tensor  # [batch, all classes]; zeros where there is no label
    source: "Pixels"

    @property
    def images(self) -> Tensor:
        return self.source[self.rows]


class Pixels:
    """Stored faces as [batch, 3, height, width] from 0 to 1. A GPU with room holds them all."""

    def __init__(self, faces: Faces, device: torch.device) -> None:
        self._faces, self._device = faces, device
        self._held = None
        if device.type == "cuda" and faces.nbytes < torch.cuda.mem_get_info(device)[0] / 4:
            self._held = torch.empty(faces.shape, dtype=torch.uint8, device=device)
            for rows in torch.arange(faces.shape[0]).split(1024):
                self._held[rows] = self._read(rows)

    def __getitem__(self, rows: Tensor) -> Tensor:
        pixels = self._read(rows) if self._held is None else self._held[rows]
        return pixels.permute(0, 3, 1, 2) / 255

    def _read(self, rows: Tensor) -> Tensor:
        return torch.from_numpy(self._faces[rows.cpu().numpy()]).to(self._device)


class Stream:
    """Endless shuffled passes over `rows`. In each, a row comes about as often as its weight."""

    def __init__(self, rows: Tensor, seed: tuple[int, ...], weights: Tensor | None = None) -> None:
        self._rows, self._seed = rows, seed
        shares = np.ones(len(rows)) if weights is None else weights.cpu().double().numpy()
        self._ends = shares.cumsum() / shares.sum() * len(rows)
        self._number, self._order = -1, rows

    def take(self, step: int, size: int, rank: int = 0, processes: int = 1) -> Tensor:
        """One process's share of the `size` rows of a step."""
        parts = [self._rows[:0]]
        position, stop = step * size, (step + 1) * size
        while position < stop:
            number, start = divmod(position, len(self._rows))
            parts.append(self._pass(number)[start : start + stop - position])
            position += len(parts[-1])
        return torch.cat(parts)[rank::processes]

    def _pass(self, number: int) -> Tensor:
        if number != self._number:
            random = np.random.default_rng((*self._seed, number))
            marks = np.arange(len(self._rows)) + random.uniform(0.001, 0.999)
            picked = random.permutation(np.searchsorted(self._ends, marks))
            self._number, self._order = number, self._rows[torch.from_numpy(picked)]
        return self._order
