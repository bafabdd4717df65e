"""Which images each step sees. They depend only on the seed and the step's number."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from softbio.data.crops import CropCache


@dataclass(frozen=True)
class Batch:
    indices: Tensor  # on the training device, like the rest
    targets: Tensor  # [batch, all classes]; zeros where there is no label
    source: Pixels

    @property
    def images(self) -> Tensor:
        return self.source[self.indices]


class Pixels:
    """Stored crops as [batch, 3, height, width] from 0 to 1. A GPU with room holds them all."""

    def __init__(self, crops: CropCache, device: torch.device) -> None:
        self._crops, self._device = crops, device
        self._held = None
        if device.type == "cuda" and crops.nbytes < torch.cuda.mem_get_info(device)[0] / 4:
            self._held = torch.empty(crops.shape, dtype=torch.uint8, device=device)
            for indices in torch.arange(crops.shape[0]).split(1024):
                self._held[indices] = self._read(indices)

    def __getitem__(self, indices: Tensor) -> Tensor:
        pixels = self._read(indices) if self._held is None else self._held[indices]
        return pixels.permute(0, 3, 1, 2) / 255

    def _read(self, indices: Tensor) -> Tensor:
        return torch.from_numpy(self._crops[indices.cpu().numpy()]).to(self._device)


class Sampler:
    """Endless shuffled passes over `indices`. In each, an index comes about as often as its weight."""

    def __init__(
        self, indices: Tensor, seed: tuple[int, ...], weights: Tensor | None = None
    ) -> None:
        self._indices, self._seed = indices, seed
        shares = np.ones(len(indices)) if weights is None else weights.cpu().double().numpy()
        self._ends = shares.cumsum() / shares.sum() * len(indices)
        self._number, self._order = -1, indices

    def take(self, step: int, size: int, rank: int = 0, processes: int = 1) -> Tensor:
        """One process's share of the `size` indices of a step."""
        parts = [self._indices[:0]]
        position, stop = step * size, (step + 1) * size
        while position < stop:
            number, start = divmod(position, len(self._indices))
            parts.append(self._pass(number)[start : start + stop - position])
            position += len(parts[-1])
        return torch.cat(parts)[rank::processes]

    def _pass(self, number: int) -> Tensor:
        if number != self._number:
            random = np.random.default_rng((*self._seed, number))
            # Systematic sampling: evenly spaced marks, from one random offset.
            marks = np.arange(len(self._indices)) + random.uniform(0.001, 0.999)
            picked = random.permutation(np.searchsorted(self._ends, marks))
            self._number, self._order = number, self._indices[torch.from_numpy(picked)]
        return self._order
