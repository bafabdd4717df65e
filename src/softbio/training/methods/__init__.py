"""The training methods, by the names that `--method` takes."""

from softbio.core.errors import SoftbioError
from softbio.training.methods.base import Method
from softbio.training.methods.distill import Distill
from softbio.training.methods.fixmatch import FixMatch
from softbio.training.methods.mimic import Mimic
from softbio.training.methods.mixmatch import MixMatch
from softbio.training.methods.noisy_student import NoisyStudent
from softbio.training.methods.self_ensemble import SelfEnsemble
from softbio.training.methods.supervised import Supervised
from softbio.training.methods.transfer import Transfer

METHODS: dict[str, type[Method]] = {
    "distill": Distill,
    "supervised": Supervised,
    "self-ensemble": SelfEnsemble,
    "fixmatch": FixMatch,
    "mixmatch": MixMatch,
    "noisy-student": NoisyStudent,
    "transfer": Transfer,
    "mimic": Mimic,
}


def find_method(name: str) -> type[Method]:
    if name not in METHODS:
        raise SoftbioError(f"no method '{name}'; choose from: {', '.join(METHODS)}")
    return METHODS[name]
