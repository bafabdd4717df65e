"""`inspect` and `evaluate`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

import softbio
from softbio.cli import options
from softbio.cli.console import print_table, printable

if TYPE_CHECKING:
    from softbio.data.audit import Audit

_LISTED = 5


def inspect(data: options.Data, as_json: options.Json = False) -> None:
    """Count a data set's images and labels, and find its duplicates and leaks."""
    audit = softbio.inspect(data)
    if as_json:
        print(json.dumps(audit, indent=2))
    else:
        _print_audit(audit)
    raise Exit(bool(audit["unreadable"] or (audit["missing"] and not audit["partial"])))


def _print_audit(audit: Audit) -> None:
    def listed(counts: dict[str, int]) -> str:
        return ", ".join(f"{name} {count:,}" for name, count in counts.items() if count) or "none"

    groups = f"{audit['duplicate_groups']:,} groups; {audit['identical_groups']:,} sets are byte-identical"
    rows = [
        ("Layout", audit["layout"]),
        ("Images", f"{audit['images']:,}"),
        ("Missing", f"{audit['missing']:,}"),
        ("Unreadable", f"{audit['unreadable']:,}"),
        ("Subjects", f"{audit['subjects']:,}"),
        *((f"By {name}", listed(counts)) for name, counts in audit["counts"].items()),
        ("Duplicates", f"{audit['duplicates']:,} spare copies in {groups}"),
        ("Groups in conflict", listed(audit["conflicts"])),
        ("Leaks", f"{audit['leaks']:,} held-out images have a copy or a subject in training"),
        ("A random 70:30 split", f"would leak {audit['random_split_leak']:.1%} of its test images"),
        *(("Note", f"{count:,} × {note}") for note, count in audit["notes"].items()),
    ]
    print_table(rows)
    kinds: Mapping[str, Any] = audit["files"]
    for kind, files in kinds.items():
        if files:
            print(
                f"\n{kind.capitalize()}" + (" (--json lists all)" if len(files) > _LISTED else "")
            )
        for item in list(files)[:_LISTED]:
            text = f"{item}: {files[item]}" if isinstance(files, dict) else item
            print(" ", printable(" = ".join(item[:4]) if isinstance(item, list) else text))


def evaluate(
    data: options.Data,
    model: Annotated[
        list[str] | None, Option(help="As for predict. Repeat it to compare models.")
    ] = None,
    crops: options.Crops = False,
    split: Annotated[
        str | None, Option(help="test, val, train or all; test if there is one.")
    ] = None,
    by: Annotated[list[str] | None, Option(help="Also score by this column's groups.")] = None,
    predictions: Annotated[
        list[Path] | None, Option(help="Another tool's answers, as a CSV.")
    ] = None,
    as_json: options.Json = False,
    report: Annotated[Path | None, Option(help="Write a self-contained HTML page.")] = None,
    thumbnails: Annotated[
        bool, Option("--thumbnails", help="Show the worst mistakes in it.")
    ] = False,
    detector: options.Detector = None,
    threads: options.Threads = None,
    device: options.Device = "auto",
) -> None:
    """Score models on labelled images."""
    summary = softbio.evaluate(
        data,
        model,
        crops=crops,
        split=split,
        by=by or (),
        predictions=predictions,
        report=report,
        thumbnails=thumbnails,
        detector=detector,
        threads=threads,
        device=device,
    )
    if as_json:
        print(json.dumps(summary, indent=2))
    else:
        print_scores(summary, len(by or ()))
    raise Exit(bool(summary["unreadable"] or summary["missing"]))


def print_scores(summary: Mapping[str, Any], columns: int = 0) -> None:
    """A table for each task of an evaluation, with the groups of its first `columns` columns."""
    from softbio.evaluation.wording import measures, shown

    results = [summary, *summary.get("others", ())]
    for task in dict.fromkeys(task for result in results for task in result["tasks"]):
        having = [result for result in results if task in result["tasks"]]
        scores = [result[task] for result in having]
        rows = [
            [f"{task} ({summary['split']})", *(r["model"] for r in having)],
            *measures(task, scores),
        ]
        for column in list(scores[0]["by"])[:columns]:
            others = [
                {group["group"]: group for group in model["by"].get(column, ())} for model in scores
            ]
            key = "mae" if task == "age" else "accuracy"
            rows += [
                [f"{column}: {name}", *(shown(task, o.get(name, {}), key) for o in others)]
                for name in others[0]
            ]
        print_table(rows)
        print()


COMMANDS = (inspect, evaluate)
