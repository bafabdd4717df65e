"""The self-ensemble paper's network: 877,728 parameters with its two-class head."""

from torch import Tensor, nn

from softbio.training.augment.photometric import grey

_STAGES = ((32,), (64, 64), (128, 128), (128, 128), (128, 128))


class PaperCNN(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        stages: list[nn.Module] = [nn.Conv2d(1, 32, 3, padding=1, bias=False)]
        source = 32
        for number, widths in enumerate(_STAGES, 1):
            layers: list[nn.Module] = []
            for width in widths:
                convolution = nn.Conv2d(source, width, 3, padding=1, bias=False)
                layers += [nn.BatchNorm2d(source), nn.ReLU(inplace=True), convolution]
                source = width
            layers.append(nn.MaxPool2d(2) if number < len(_STAGES) else nn.AdaptiveAvgPool2d(1))
            stages.append(nn.Sequential(*layers))
        self.stages = nn.Sequential(*stages)

    def forward(self, images: Tensor) -> Tensor:
        return self.stages(grey(images)).flatten(1)
