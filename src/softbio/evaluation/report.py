"""One self-contained HTML page of scores."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np

from softbio.core.files import write_text
from softbio.data.samples import Sample
from softbio.evaluation.answers import Answers
from softbio.evaluation.metrics import Marked
from softbio.evaluation.plots import data_url, task_plots
from softbio.evaluation.wording import measures, shown
from softbio.media.geometry import Crop
from softbio.media.images import load_image

THUMBNAILS = 24


def write_report(
    path: Path,
    summary: dict[str, Any],
    samples: Sequence[Sample],
    answers: Sequence[Answers],
    marks: Sequence[dict[str, Marked]],
    thumbnails: bool,
) -> None:
    results, tasks = [summary, *summary.get("others", ())], []
    for name in dict.fromkeys(name for own in marks for name in own):
        having = [index for index, own in enumerate(marks) if name in own]
        models = [(answers[i], marks[i][name], results[i][name]) for i in having]
        scores = [own for *_, own in models]
        tasks.append(
            {
                "name": name,
                "headline": "mae" if name == "age" else "accuracy",
                "models": [own.name for own, *_ in models],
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


def _mistakes(samples: Sequence[Sample], answers: Answers, marked: Marked) -> list[dict[str, str]]:
    badness = (
        marked.errors
        if marked.errors is not None
        else ~marked.values * marked.probabilities.max(axis=1)
    )
    mistakes = []
    for index in np.argsort(-badness, kind="stable")[: min(THUMBNAILS, np.count_nonzero(badness))]:
        row = marked.rows[index]
        said = (
            marked.classes[marked.guess[index]]
            if marked.errors is None
            else f"{answers.ages[row]:.0f}"
        )
        picture = Crop(112, 112).fit(load_image(samples[row].path))
        mistakes.append(
            {
                "picture": data_url("jpeg", cv2.imencode(".jpg", picture[..., ::-1])[1].tobytes()),
                "name": Path(samples[row].path).name,
                "text": f"{samples[row].label(marked.task.name)}, called {said}",
            }
        )
    return mistakes
