"""Label Studio's exports, as CSV, JSON or JSON-MIN, turned into the rows of a label file."""

import itertools
import json
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from softbio.core.errors import SoftbioError
from softbio.data.table import PATH_COLUMNS, Record, column_name, located, read_text
from softbio.media.sources import IMAGE_SUFFIXES, walk

_BOOKKEEPING = {
    "id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement",
}  # fmt: skip
_ANSWER_KEYS = ("choices", "number", "rating", "text")  # the controls that describe a whole image
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # what Label Studio puts before an uploaded name


def recognise(records: list[Record]) -> bool:
    return bool(records) and {"annotation_id", "annotator"} <= records[0][1].keys()


def read_json(path: Path) -> list[Record]:
    """A record for each annotation, as the CSV export has. A model's predictions are not read."""
    try:
        tasks = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise SoftbioError(f"{path} is not valid JSON: {error}") from error
    records = []
    try:
        for number, task in enumerate(tasks, 1):
            for fields in _flatten(task) if "data" in task else [task]:
                record = {column_name(name): _as_cell(value) for name, value in fields.items()}
                images = [name for name in PATH_COLUMNS if name in record] or [
                    name for name, cell in record.items() if cell.lower().endswith(IMAGE_SUFFIXES)
                ]
                record["path"] = record.pop(images[0])
                records.append((number, record))
    except (LookupError, TypeError, AttributeError) as error:
        raise SoftbioError(
            f"{path} is not a Label Studio export of images; export as JSON, JSON-MIN or CSV"
        ) from error
    return records


def as_label_file(path: Path, records: list[Record]) -> list[Record]:
    """Without Label Studio's own columns, with plain answers, and with the images' local paths."""
    images = defaultdict(list)
    for image in walk(path.parent):
        images[_upload_name(os.path.basename(image))].append(image)
    plain = []
    for line, record in records:
        with located(path, line):
            local = _local_path(record["path"], images)
            answers = {
                column: _answer(column, cell)
                for column, cell in record.items()
                if column not in _BOOKKEEPING and column != "path"
            }
        plain.append((line, answers | {"path": local}))
    return plain


def _flatten(task: dict[str, Any]) -> list[dict[str, Any]]:
    annotations = [a for a in task.get("annotations", ()) if not a.get("was_cancelled")]
    flat = []
    for annotation in annotations:
        answers = defaultdict(list)
        for result in annotation["result"]:
            if "from_name" in result:  # a relation between two regions has none
                answers[result["from_name"]].append(result["value"])
        flat.append(task["data"] | answers)
    return flat or [task["data"]]


def _as_cell(value: Any) -> str:
    return "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value)


def _answer(column: str, cell: str) -> str:
    """Anything but a single choice is exported as JSON, such as [{"number": 34}]."""
    try:
        parsed = json.loads(cell) if cell.startswith(("[", "{")) else cell
    except ValueError:
        return cell
    answers = []
    for part in parsed if isinstance(parsed, list) else [parsed]:
        if not isinstance(part, dict):
            answers.append(part)
        elif "x" in part or "points" in part:
            raise ValueError(
                f"'{column}' labels a region, and softbio needs a label for the whole image; "
                "crop the regions, or label with Choices or Number"
            )
        else:
            value: Any = next((part[key] for key in _ANSWER_KEYS if key in part), [])
            answers += value if isinstance(value, list) else [value]
    return " + ".join(sorted(map(str, answers)))


def _upload_name(name: str) -> str:
    """An upload's name gains a prefix, has underscores for spaces, and loses other punctuation."""
    return re.sub(r"[^-\w.]", "", _UPLOAD_PREFIX.sub("", name).replace(" ", "_"))


def _local_path(address: str, images: dict[str, list[str]]) -> str:
    """The image below the export's folder that `address` names. Nothing is downloaded."""
    url = urlsplit(address)
    written = parse_qs(url.query).get("d", [unquote(url.path)])[0]  # /data/local-files/?d=a.jpg
    parts = written.replace("\\", "/").split("/")[::-1]

    def shared_ending(image: str) -> int:
        pairs = zip(image.split(os.sep)[::-1], parts, strict=False)
        return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))

    candidates = images.get(_upload_name(parts[0]), [])
    longest = max(map(shared_ending, candidates), default=0)
    best = [image for image in candidates if shared_ending(image) == longest]
    if len(best) > 1:
        raise ValueError(
            f"{parts[0]} could be {best[0]} or {best[1]}; "
            "put the export beside Label Studio's own upload folder, whose names are unique"
        )
    return best[0] if best else written
