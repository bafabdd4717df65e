"""How scores are named and written, in the terminal and in the report alike."""

from collections.abc import Mapping, Sequence
from typing import Any

_NAMES = {
    "n": "Images scored",
    "missed": "Given no answer",
    "accuracy": "Accuracy",
    "mae": "Mean absolute error, years",
    "baseline": "Constant answer",
    "mcr": "Male right (MCR)",
    "fcr": "Female right (FCR)",
    "balanced_accuracy": "Balanced accuracy",
    "accuracy_with_missed": "Accuracy if no answer is wrong",
    "exact": "Age group right",
    "exact_baseline": "Constant age group",
    "one_off": "Within one group",
    "interval_coverage": "Inside the 80% interval",
    "calibration_error": "Calibration error",
    "sure_share": "Not unsure",
    "sure_accuracy": "Accuracy when not unsure",
}


def shown(task: str, scores: Mapping[str, Any], key: str) -> str:
    """One score, with its 95% interval if it has one."""
    value = scores.get(key)
    if value is None:
        return "–"
    if key in ("n", "missed"):
        return f"{value:,}"
    years = task == "age" and key in ("mae", "baseline", "difference")
    scale, digits, unit = (1, 2, "") if years else (100, 1, "%")
    text = f"{value * scale:.{digits}f}{unit}"
    if interval := scores.get(f"{key}_interval"):
        text += " ({} to {})".format(*(f"{end * scale:.{digits}f}" for end in interval))
    return text


def measures(task: str, models: Sequence[Mapping[str, Any]]) -> list[list[str]]:
    """A row for each score that any model has: its name, then each model's value."""
    idle = () if any(scores["missed"] for scores in models) else ("missed", "accuracy_with_missed")
    rows = [
        [name, *(shown(task, scores, key) for scores in models)]
        for key, name in _NAMES.items()
        if key not in idle and any(key in scores for scores in models)
    ]
    if any(tests := [scores.get("against_first") or {} for scores in models]):
        rows.append(
            ["Difference from the first", *(shown(task, test, "difference") for test in tests)]
        )
        rows.append(
            ["Paired test, p", *(f"{test['p_value']:.2g}" if test else "–" for test in tests)]
        )
    return rows
