"""SigLIP 2's image tower, as the prompt teacher and as a backbone to fine-tune."""

import torch
from torch import Tensor, nn

from softbio.training.networks.downloads import from_pretrained

NAME = "google/siglip2-base-patch16-224"
SIZE = 224
_GRID = 14


class SiglipImages(nn.Module):
    def __init__(self, pretrained: bool = True) -> None:
        from transformers import SiglipVisionConfig, SiglipVisionModel

        super().__init__()
        if pretrained:
            model = from_pretrained(SiglipVisionModel, NAME).float()
        else:
            model = SiglipVisionModel(SiglipVisionConfig())
        self.tower = getattr(model, "vision_model", model)

    def forward(self, images: Tensor) -> Tensor:
        patches = self.tower.embeddings.patch_embedding(images)
        # For a smaller input, the nearest learned positions work far better than blends of them.
        ys, xs = (
            torch.linspace(0, _GRID - 1, int(count), device=images.device).round().long()
            for count in patches.shape[2:]
        )
        places = self.tower.embeddings.position_embedding((ys[:, None] * _GRID + xs).flatten())
        tokens = self.tower.encoder(inputs_embeds=patches.flatten(2).transpose(1, 2) + places)
        return self.tower.head(self.tower.post_layernorm(tokens.last_hidden_state))
