"""`GET /v1/totals`."""

import csv
import io
import json
import re
import time
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Query
from fastapi.responses import Response, StreamingResponse

from softbio.core.errors import SoftbioError
from softbio.core.tables import protect
from softbio.counting.rows import COLUMNS, Row
from softbio.server import reports
from softbio.server.periods import DAY, YEARS, Every
from softbio.server.routes.parameters import ChosenCameras, ThisBox

_TIME = "A date or time in ISO 8601, in the site's time zone unless it has an offset."
_ROWS = {"type": "array", "items": {"type": "object", "properties": {c: {} for c in COLUMNS}}}
router = APIRouter()


@router.get(
    "/v1/totals",
    summary="Visitors by period",
    responses={
        200: {
            "description": "The rows, in order of time.",
            "content": {"application/json": {"schema": _ROWS}, "text/csv": {}},
        },
        422: {"description": "A parameter is wrong; `detail` says how."},
        503: {"description": "The database is away."},
    },
)
def totals(
    box: ThisBox,
    cameras: ChosenCameras,
    since: Annotated[
        str, Query(alias="from", description=f"{_TIME} By default 24 hours before the end.")
    ] = "",
    until: Annotated[
        str, Query(alias="to", description="The end, which is not included. By default now.")
    ] = "",
    every: Annotated[Every, Query(description="The length of a period.")] = "hour",
    form: Annotated[
        Literal["json", "csv"], Query(alias="format", description="The answer's form.")
    ] = "json",
) -> Response:
    """One row for each camera and each whole period that overlaps the range, with the columns
    of `softbio count`. Gender and age are empty where they could tell on fewer than five
    people."""
    zone = box.site.timezone
    end = _moment("to", until, zone) if until else time.time()
    start = _moment("from", since, zone) if since else end - DAY
    if end <= start:
        raise SoftbioError("to: it must be later than from; a date means its first midnight")
    days = reports.rows(box.database, every, start, end, cameras)
    if form == "json":
        return StreamingResponse(_json(days), media_type="application/json")
    attachment = {"content-disposition": 'attachment; filename="totals.csv"'}
    return StreamingResponse(_csv(days), media_type="text/csv", headers=attachment)


def _moment(name: str, text: str, zone: ZoneInfo) -> float:
    # An offset's + arrives as a space unless the sender escaped it.
    text = re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = None
    if not moment or moment.year not in YEARS:
        raise SoftbioError(f"{name}: give a date or a time, such as 2027-03-01 or 2027-03-01T09:30")
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()


def _json(days: Iterable[list[Row]]) -> Iterator[str]:
    yield "["
    separator = ""
    for rows in filter(None, days):
        yield separator + ",\n".join(map(json.dumps, rows))
        separator = ",\n"
    yield "]\n"


def _csv(days: Iterable[list[Row]]) -> Iterator[str]:
    yield ",".join(COLUMNS) + "\n"
    for rows in days:
        text = io.StringIO()
        cells = ([protect(row[column]) for column in COLUMNS] for row in rows)
        csv.writer(text, lineterminator="\n").writerows(cells)
        yield text.getvalue()
