"""Every experiment, with the published figures. A is the self-ensemble paper, B the transfer one."""

from softbio.experiments import protocols
from softbio.experiments.declaration import Cell, Experiment, Options
from softbio.training.config import DEFAULT_BACKBONE as MOBILENET
from softbio.training.networks.backbones import PAPER

LABELS = (100, 200, 500, 1000, None)
PAPER_A = {"backbone": PAPER, "batch": 32, "rate": 1e-3, "epochs": 50, "calibration_share": 0}
SHORT_A = {"size": 54, "steps": 2000}
SIZES = (40, 80, 120)
PAPER_B = {"method": "transfer", "batch": 32, "epochs": 50}
SHORT_B = {"steps": 5000}
SHORT_VGG = {
    40: {"steps": 2000},
    80: {"steps": 700, "labels": 6000},
    120: {"steps": 300, "labels": 3000},
}


def _by_labels(
    method: str,
    published: tuple[float, ...],
    options: Options = PAPER_A,
    cpu: Options = SHORT_A,
    cpu_labels: tuple[int, ...] = (100, 200, 500, 1000),
) -> tuple[Cell, ...]:
    return tuple(
        Cell(
            method,
            f"{labels or 'all'} labels",
            {**options, "method": method, "labels": labels},
            cpu if labels in cpu_labels else None,
            {"*": figure},
        )
        for labels, figure in zip(LABELS, published, strict=False)
    )


def _pretrained(method: str, backbone: str, name: str) -> tuple[Cell, ...]:
    options = {"method": method, "backbone": backbone, "calibration_share": 0, "epochs": 50}
    return tuple(
        Cell(
            f"{method}, {name}",
            f"{labels} labels",
            options | {"labels": labels},
            {"size": 96, "steps": 900},
        )
        for labels in (100, 1000)
    )


def _by_size(name: str, options: Options, **published: tuple[float, ...]) -> tuple[Cell, ...]:
    cpu = {"VGG16": SHORT_VGG, "MobileNetV3": dict.fromkeys(SIZES, SHORT_B)}.get(name, {})
    return tuple(
        Cell(
            name,
            f"{size} px",
            {**options, "size": size},
            cpu.get(size, {}),
            {layout.replace("_", "-"): figures[index] for layout, figures in published.items()},
        )
        for index, size in enumerate(SIZES)
    )


_FIXMATCH = {"backbone": PAPER, "batch": 64, "epochs": 50, "calibration_share": 0}
_AGE = PAPER_A | {"batch": 64, "rate": 1e-4, "epochs": 200}
_SHORT_AGE = SHORT_A | {"steps": 1200}
_DEVICE = PAPER_B | {"backbone": MOBILENET, "size": 80}
_METHODS = ("supervised", "self-ensemble", "fixmatch", "mixmatch", "noisy-student")

EXPERIMENTS = {
    "a-celeba": Experiment(
        "CelebA gender: labels only against self-ensemble",
        "CelebA",
        protocols.official,
        _by_labels("supervised", (64.80, 65.35, 79.24, 88.72, 97.91))
        + _by_labels("self-ensemble", (84.68, 91.74, 93.89, 94.46)),
    ),
    "a-fixmatch": Experiment(
        "CelebA gender: FixMatch on the paper's network",
        "CelebA",
        protocols.official,
        _by_labels(
            "fixmatch",
            (91.90, 92.85, 93.25, 93.65),
            _FIXMATCH,
            SHORT_A | {"batch": 16, "steps": 1000},
        ),
    ),
    "a-methods": Experiment(
        "CelebA gender: five methods on pretrained backbones",
        "CelebA",
        protocols.official,
        sum((_pretrained(method, MOBILENET, "MobileNetV3") for method in _METHODS), ())
        + _pretrained("self-ensemble", "resnet18.a1_in1k", "ResNet-18"),
    ),
    "a-ocular": Experiment(
        "Gender from eye regions, in 8:3 batches of subjects",
        "VISOB as a CSV with a subject column, or CelebA",
        protocols.subject_batches,
        _by_labels(
            "supervised",
            (53.70, 53.87, 67.63, 72.53, 84.65),
            cpu=SHORT_A | {"size": 72},
            cpu_labels=(100, 1000),
        )
        + _by_labels(
            "self-ensemble",
            (69.51, 74.07, 76.49, 81.00),
            cpu=SHORT_A | {"size": 72},
            cpu_labels=(100, 1000),
        ),
        repeats=5,
    ),
    "a-adience": Experiment(
        "Age group over five folds",
        "Adience, or UTKFace",
        protocols.age_folds,
        (
            Cell(
                "supervised",
                "all labels",
                _AGE | {"method": "supervised"},
                _SHORT_AGE,
                {"*": 51.63},
            ),
            Cell(
                "self-ensemble",
                "half the labels",
                _AGE | {"method": "self-ensemble", "label_share": 0.5},
                _SHORT_AGE,
                {"*": 55.55},
            ),
        ),
        repeats=5,
        cpu_repeats=2,
    ),
    "b-sizes": Experiment(
        "Gender by architecture and input size",
        "UTKFace, Adience or WIKI",
        protocols.seventy_thirty,
        _by_size(
            "VGG16",
            PAPER_B | {"backbone": "vgg16.tv_in1k"},
            imdb_wiki=(82.99, 89.35, 90.04),
            adience=(95.60, 98.33, 99.37),
            utkface=(87.80, 90.70, 91.94),
        )
        + _by_size(
            "MobileNetV3",
            _DEVICE,
            imdb_wiki=(74.37, 75.51, 76.37),
            adience=(74.94, 89.24, 94.49),
            utkface=(76.37, 87.01, 89.92),
        )
        + _by_size("MobileNetV3, default recipe", {"backbone": MOBILENET}),
        cost=True,
    ),
    "b-unfreeze": Experiment(
        "MobileNetV3 at 80 px, by how many layers are unfrozen",
        "Adience, UTKFace or WIKI",
        protocols.seventy_thirty,
        tuple(
            Cell(
                "MobileNetV3",
                f"{n} layers",
                _DEVICE | {"unfreeze": n},
                SHORT_B,
                {"adience": figure},
            )
            for n, figure in ((115, 89.24), (135, 90.28), (155, 91.15), (175, 91.76), (195, 91.90))
        ),
    ),
    "b-curves": Experiment(
        "MobileNetV3 at 80 px through both stages",
        "Adience, UTKFace or WIKI",
        protocols.seventy_thirty,
        (Cell("MobileNetV3", "80 px", _DEVICE, SHORT_B, {"adience": 89.24, "utkface": 87.01}),),
        curves=True,
    ),
}
