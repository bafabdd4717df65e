"""Say so when a run's own evidence is that it did no better than a simple baseline."""

from typing import Any


def doubts(metrics: dict[str, Any]) -> list[str]:
    found = []
    scores = metrics.get("scores", {})
    for task, errors in metrics.get("teacher", {}).get("errors", {}).items():
        baseline = errors["labels_only"]
        own = scores.get(task, {})
        shipped = own.get("mae", 1 - own.get("balanced_accuracy", 1))
        worst = max(errors["teacher"], shipped)
        if worst >= baseline and worst > 0:
            who = "the teacher" if errors["teacher"] >= baseline else "the model"
            found.append(
                f"{task}: {who} errs by {worst:.3g} and a probe on the {errors['labels']} labels alone "
                f"by {baseline:.3g}, so this run may be no better than --method supervised"
            )
    for task, own in scores.items():
        if isinstance(own, dict) and "baseline" in own:
            beaten = (
                own["mae"] < own["baseline"] if task == "age" else own["accuracy"] > own["baseline"]
            )
            if not beaten:
                found.append(f"{task}: the model is no better than giving one constant answer")
    return found
