"""The network of `large`: SigLIP 2's image tower, low-rank adapters, and a head for gender and age."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from softbio.core.tasks import MAX_AGE

TOWER = "google/siglip2-large-patch16-256"
REVISION = "787800c8990e6f058423089178e718139608408c"
SIZE = 256
# Age is modelled on the scale log(years + 6), on which people's guesses err about equally at any age.
_AGE_OFFSET = 6


def load_tower(folder: Path) -> nn.Module:
    """The image tower of a downloaded copy of `TOWER`, in float32."""
    from safetensors import safe_open
    from transformers import SiglipVisionConfig, SiglipVisionModel

    with torch.device("meta"):  # so that no time goes on random weights
        model = SiglipVisionModel(SiglipVisionConfig.from_pretrained(folder))
    tower = getattr(model, "vision_model", model)
    with safe_open(folder / "model.safetensors", "pt") as file:
        weights = {name: file.get_tensor(f"vision_model.{name}") for name in tower.state_dict()}
    tower.load_state_dict(weights, assign=True)
    tower.embeddings.position_ids = torch.arange(tower.embeddings.num_positions)[None]
    return tower.float().requires_grad_(False).eval()


class LargeNetwork(nn.Module):
    gender_scale: Tensor  # these three are set by calibration
    age_scale: Tensor
    age_bias: Tensor

    def __init__(self, tower: nn.Module) -> None:
        super().__init__()
        width = tower.get_parameter("post_layernorm.weight").numel()
        self.register_buffer("gender_scale", torch.ones(()))
        self.register_buffer("age_scale", torch.ones(()))
        self.register_buffer("age_bias", torch.zeros(MAX_AGE + 1))
        self.tower = tower
        self.head = nn.Sequential(nn.BatchNorm1d(width, affine=False), nn.Linear(width, 3))

    def forward_features(self, images: Tensor) -> Tensor:
        """[faces, 3, 256, 256] from 0 to 1 in; [faces, width] out."""
        return self.tower(2 * images - 1).pooler_output.float()

    def forward(self, images: Tensor) -> Tensor:
        features = self.forward_features(images)
        with torch.autocast(images.device.type, enabled=False):
            return self.head(features)

    def probabilities(self, outputs: Tensor) -> dict[str, Tensor]:
        return {
            "gender": (self.gender_scale * gender_logits(outputs)).softmax(dim=1),
            "age": (self.age_scale * age_logits(outputs) + self.age_bias).softmax(dim=1),
        }

    @torch.no_grad()
    def load_trained(self, trained: dict[str, Tensor]) -> None:
        """Take what softbio trained: `LAYER.up` and `LAYER.down` for each adapter, and the rest."""
        for name, tensor in trained.items():
            layer, _, part = name.rpartition(".")
            if part == "up":
                weight = self.get_parameter(f"{layer}.weight")
                weight.data = weight + tensor.float() @ trained[f"{layer}.down"].float()
            elif part != "down":
                self.state_dict()[name].copy_(tensor)


def gender_logits(outputs: Tensor) -> Tensor:
    """[faces, 2] from the head's outputs, whose first is the log odds of female."""
    return F.pad(outputs[:, :1], (0, 1))


def age_logits(outputs: Tensor) -> Tensor:
    """[faces, 101] from the head's other outputs, the place and width of a logistic distribution.

    Labels are bands such as 30-39 and 70+. One smooth scale through them all lets the network
    tell 71 from 90, which no label does.
    """
    centre = 3.4 + 0.5 * outputs[:, 1:2]  # 24 years, give or take
    width = 0.08 * (0.3 * outputs[:, 2:3]).exp()
    edges = (
        (torch.arange(MAX_AGE + 2, device=outputs.device) + _AGE_OFFSET).log() - centre
    ) / width
    low, high = edges[:, :-1], edges[:, 1:]
    # The log of sigmoid(high) - sigmoid(low), in a form that holds far out in the tails.
    return F.logsigmoid(high) + F.logsigmoid(-low) + torch.log(-torch.expm1(low - high))
