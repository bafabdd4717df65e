"""Apparent gender and age from face and eye images."""

import importlib
import os
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# These libraries report usage unless told otherwise before they are first imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from softbio.core.errors import SoftbioError as SoftbioError
    from softbio.core.errors import UnreadableError as UnreadableError
    from softbio.counting.chart import chart as chart
    from softbio.counting.count import count as count
    from softbio.counting.stream import predict as predict
    from softbio.data.audit import inspect as inspect
    from softbio.deploy.benchmark import benchmark as benchmark
    from softbio.deploy.export import export as export
    from softbio.evaluation.scoring import evaluate as evaluate
    from softbio.experiments.runner import reproduce as reproduce
    from softbio.faces.drawing import draw as draw
    from softbio.faces.predictor import Predictor as Predictor
    from softbio.faces.results import Face as Face
    from softbio.faces.results import Result as Result
    from softbio.labelling.suggest import suggest as suggest
    from softbio.tracking.tracker import Tracker as Tracker
    from softbio.training.run import train as train

# Name -> (module, the extra that it needs). Loaded on first use, so that start-up stays short.
_EXPORTS = {
    "Face": ("faces.results", None),
    "Predictor": ("faces.predictor", None),
    "Result": ("faces.results", None),
    "SoftbioError": ("core.errors", None),
    "Tracker": ("tracking.tracker", None),
    "UnreadableError": ("core.errors", None),
    "benchmark": ("deploy.benchmark", None),
    "chart": ("counting.chart", "report"),
    "count": ("counting.count", None),
    "draw": ("faces.drawing", None),
    "evaluate": ("evaluation.scoring", None),
    "export": ("deploy.export", None),
    "inspect": ("data.audit", None),
    "predict": ("counting.stream", None),
    "reproduce": ("experiments.runner", "train"),
    "suggest": ("labelling.suggest", "train"),
    "train": ("training.run", "train"),
}
__all__ = [name for name, (_, extra) in _EXPORTS.items() if extra is None]


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'softbio' has no attribute {name!r}")
    from softbio.core.errors import SoftbioError, needs_extra

    module, extra = _EXPORTS[name]
    try:
        with needs_extra(extra):
            return getattr(importlib.import_module(f"softbio.{module}"), name)
    except SoftbioError as error:
        missing = error

    # The error waits for a call, since help() and editors look up every name that dir() lists.
    def unavailable(*arguments: Any, **options: Any) -> Any:
        raise missing

    unavailable.__doc__ = str(missing)
    return unavailable


def __dir__() -> list[str]:
    return [*_EXPORTS, "__version__"]
