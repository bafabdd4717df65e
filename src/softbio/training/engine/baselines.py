"""Say so when a run's own evidence is that it did no better than a simple baseline."""

from softbio.evaluation.results import TaskScores, task_scores
from softbio.runs.metrics import Metrics


def baseline_warnings(metrics: Metrics) -> list[str]:
    scores = {}
    if "scores" in metrics:
        scores = {task: task_scores(metrics["scores"], task) for task in metrics["scores"]["tasks"]}
    warnings = []
    teacher_errors = metrics["teacher"].get("errors", {}) if "teacher" in metrics else {}
    for task, errors in teacher_errors.items():
        baseline = errors["labels_only"]
        worst = max(errors["teacher"], _error(scores[task]) if task in scores else 0)
        if worst >= baseline and worst > 0:
            who = "the teacher" if errors["teacher"] >= baseline else "the model"
            warnings.append(
                f"{task}: {who} errs by {worst:.3g} and a probe on the {errors['labels']} labels alone "
                f"by {baseline:.3g}, so this run may be no better than --method supervised"
            )
    for task, score in scores.items():
        if task == "age":
            beats_constant = score["mae"] < score["baseline"]
        else:
            beats_constant = score["accuracy"] > score["baseline"]
        if not beats_constant:
            warnings.append(f"{task}: the model is no better than giving one constant answer")
    return warnings


def _error(score: TaskScores) -> float:
    return score["mae"] if "mae" in score else 1 - score["balanced_accuracy"]
