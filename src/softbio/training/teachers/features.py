"""The frozen encoders, and the cache of what they made of each image."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from softbio.core.progress import track
from softbio.core.threads import cores, ordered_map
from softbio.data.crops import FaceCropper
from softbio.data.store import Store
from softbio.runtime.int8_linear import int8_is_quick, quantise
from softbio.training.engine.hardware import find_device, has_fast_bf16
from softbio.training.networks import siglip
from softbio.training.networks.downloads import create_timm_model
from softbio.training.teachers.workload import teacher_seconds

_DINO = "vit_small_patch14_dinov2.lvd142m"
_INT8_SPEED_UP = 1.6


@dataclass(frozen=True)
class Encoder:
    name: str  # of its cache, so it changes whenever the features would
    size: int
    create: Callable[[], nn.Module]  # takes images from -1 to 1
    operations: float = 0  # floating-point, for one image
    int8_part: str | None = None  # the submodule that `quantise` suits


class _Dino(nn.Module):
    """DINOv2-S's class token beside the mean of its patch tokens."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.model = create_timm_model(_DINO, pretrained=True, img_size=size)

    def forward(self, images: Tensor) -> Tensor:
        mean, std = (images.new_tensor(self.model.pretrained_cfg[key]) for key in ("mean", "std"))
        images = ((images + 1) / 2 - mean[:, None, None]) / std[:, None, None]
        tokens = self.model.forward_features(images)
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1)


FAST = Encoder("dinov2-s-112", 112, functools.partial(_Dino, 112), operations=3e9)
# On single eyes, a probe on this is about a point better.
DETAILED = Encoder("dinov2-s-168", 168, functools.partial(_Dino, 168), operations=7e9)
SLOW = Encoder(
    "siglip2-b-224", siglip.SIZE, siglip.SiglipImages, operations=36e9, int8_part="tower.encoder"
)


class FeatureCache:
    """One encoder's features for any of a set of images, computed when first asked for."""

    def __init__(
        self,
        encoder: Encoder,
        cropper: FaceCropper,
        paths: Sequence[str],
        digests: Sequence[bytes],
        device: torch.device | None = None,
    ) -> None:
        self._encoder, self._cropper = encoder, cropper.resized(encoder.size)
        self._paths, self._digests = paths, digests
        self._device = device or find_device()
        if self._device.type == "cpu":
            use_bf16 = torch.cpu._is_avx512_bf16_supported()
        else:
            use_bf16 = has_fast_bf16(self._device)
        self._dtype = torch.bfloat16 if use_bf16 else torch.float32
        prefers_int8 = not use_bf16 and int8_is_quick(self._device)
        self._int8_part = encoder.int8_part if prefers_int8 else None

    def __call__(self, indices: Tensor | Sequence[int]) -> Tensor:
        """Float32 [len(indices), width], on the CPU."""
        store = Store(self._encoder.name)
        wanted = torch.as_tensor(indices).tolist()
        keys = self._keys(wanted)
        values = store.get(keys)
        new = [index for index, value in enumerate(values) if value is None]
        batches = list(itertools.batched(new, 16 if self._device.type == "cpu" else 128))
        threads = 1 if self._device.type == "cpu" else min(cores(), 4)
        faces = ordered_map(lambda batch: [self._cut(wanted[i]) for i in batch], batches, threads)
        work = zip(batches, faces, strict=True)
        for batch, pixels in track(work, f"Asking {self._encoder.name}", len(batches)):
            fresh = [vector.tobytes() for vector in self._encode(np.stack(pixels))]
            store.put((keys[index], value) for index, value in zip(batch, fresh, strict=True))
            for index, value in zip(batch, fresh, strict=True):
                values[index] = value
        stored = np.frombuffer(b"".join(filter(None, values)), np.float16)
        return torch.from_numpy(stored.reshape(len(keys), -1).astype(np.float32))

    def seconds(self, indices: Tensor) -> float:
        """About how long it would take to compute what the cache lacks of these."""
        absent = Store(self._encoder.name).get(self._keys(indices.tolist())).count(None)
        seconds = teacher_seconds(absent * self._encoder.operations, self._device, self._dtype)
        return seconds / _INT8_SPEED_UP if self._int8_part else seconds

    def _keys(self, indices: Sequence[int]) -> list[bytes]:
        view = self._cropper.key()
        return [view + self._digests[index] for index in indices]

    @functools.cached_property
    def _module(self) -> nn.Module:
        module = self._encoder.create().eval().to(self._device, self._dtype)
        if self._int8_part:
            quantise(module.get_submodule(self._int8_part))
        return module

    def _cut(self, index: int) -> np.ndarray:
        face = self._cropper.or_blank(self._cropper(self._paths[index]))
        return cv2.resize(face, (self._encoder.size,) * 2)

    @torch.no_grad()
    def _encode(self, faces: np.ndarray) -> np.ndarray:
        images = torch.from_numpy(faces).to(self._device).permute(0, 3, 1, 2) / 127.5 - 1
        return self._module(images.to(self._dtype)).half().cpu().numpy()
