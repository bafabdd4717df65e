"""One self-contained HTML page of scores."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import jinja2
import numpy as np

from softbio.core.files import write_text
from softbio.data.samples import Sample
from softbio.evaluation.metrics import Marked
from softbio.evaluation.plots import data_url, task_plots
from softbio.evaluation.predictions import Predictions
from softbio.evaluation.results import Evaluation, task_scores
from softbio.evaluation.wording import measures, shown
from softbio.media.geometry import Crop
from softbio.media.images import load_image

THUMBNAILS = 24


def write_report(
    path: Path,
    summary: Evaluation,
    samples: Sequence[Sample],
    predictions: Sequence[Predictions],
    marks: Sequence[dict[str, Marked]],
    thumbnails: bool,
) -> None:
    """Write the page. `predictions` and `marks` have an item for each model in `summary`."""
    results, tasks = [summary, *summary.get("others", ())], []
    for name in dict.fromkeys(name for by_task in marks for name in by_task):
        having = [index for index, by_task in enumerate(marks) if name in by_task]
        models = [(predictions[i], marks[i][name], task_scores(results[i], name)) for i in having]
        scores = [model_scores for *_, model_scores in models]
        tasks.append(
            {
                "name": name,
                "headline": "mae" if name == "age" else "accuracy",
                "models": [predictions[index].name for index in having],
                "scores": scores,
                "measures": measures(name, scores),
                "plots": task_plots(models),
                "mistakes": _mistakes(samples, *models[0][:2]) if thumbnails else [],
            }
        )
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("softbio", "evaluation"), autoescape=True
    )
    page = pages.get_template("report.html").render(
        summary=summary, results=results, tasks=tasks, shown=shown
    )
    write_text(path, page)


def _mistakes(
    samples: Sequence[Sample], predictions: Predictions, marked: Marked
) -> list[dict[str, str]]:
    badness = (
        marked.errors
        if marked.errors is not None
        else ~marked.values * marked.probabilities.max(axis=1)
    )
    mistakes = []
    for index in np.argsort(-badness, kind="stable")[: min(THUMBNAILS, np.count_nonzero(badness))]:
        position = marked.indices[index]
        said = (
            marked.classes[marked.guess[index]]
            if marked.errors is None
            else f"{predictions.ages[position]:.0f}"
        )
        picture = Crop(112, 112).fit(load_image(samples[position].path))
        mistakes.append(
            {
                "picture": data_url("jpeg", cv2.imencode(".jpg", picture[..., ::-1])[1].tobytes()),
                "name": Path(samples[position].path).name,
                "text": f"{samples[position].label(marked.task.name)}, called {said}",
            }
        )
    return mistakes
