"""The pages, and the data that their scripts ask for. None of it is part of the API."""

import contextlib
import time
from dataclasses import asdict
from datetime import date
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Request
from fastapi.responses import JSONResponse, Response

from softbio.counting.rows import totals_row
from softbio.server import reports
from softbio.server.periods import YEARS, local_date
from softbio.server.routes.parameters import ChosenCameras, LocalCamera, ThisBox
from softbio.server.routes.predict import UPLOAD_LIMIT
from softbio.server.site import parse_place, place_settings
from softbio.server.store.database import DatabaseAwayError
from softbio.server.web import page

Day = Annotated[date, Query(ge=date(YEARS[0], 1, 1), le=date(YEARS[-1], 12, 31))]
router = APIRouter(include_in_schema=False)


def _page(request: Request, name: str, **values: Any) -> Response:
    return page(f"{name}.html", current=request.url.path, demo=request.app.state.demo, **values)


@router.get("/")
def dashboard(request: Request, box: ThisBox) -> Response:
    names = list(box.cameras)
    if not box.database_problem:
        with contextlib.suppress(DatabaseAwayError):
            names = box.camera_names()
    zone = box.site.timezone
    today = local_date(time.time(), zone)
    return _page(
        request, "dashboard", cameras=names, zone=zone, today=today, most_days=reports.MOST_DAYS
    )


@router.get("/setup")
def setup(request: Request, box: ThisBox) -> Response:
    return _page(request, "setup", cameras=list(box.cameras), site_file=box.site.path.name)


@router.get("/try")
def try_photos(request: Request) -> Response:
    return _page(request, "try", limit=UPLOAD_LIMIT)


@router.get("/docs")
def api_reference(request: Request) -> Response:
    paths, token = request.app.openapi()["paths"], bool(request.app.state.token)
    return _page(request, "api", paths=paths, address=request.base_url, needs_token=token)


@router.get("/data/overview")
def overview(
    box: ThisBox, cameras: ChosenCameras, first: Day, last: Day, step: reports.Step
) -> Response:
    return JSONResponse(reports.overview(box.database, first, last, step, cameras, time.time()))


@router.get("/data/today")
def today(box: ThisBox, cameras: ChosenCameras) -> Response:
    return JSONResponse(reports.today(box.database, cameras, time.time()))


@router.get("/data/health")
def health(box: ThisBox) -> Response:
    cameras = [
        asdict(state) | {"name": name, "local": name in box.cameras}
        for name, state in sorted(box.health().items())
    ]
    today = local_date(time.time(), box.site.timezone).isoformat()
    return JSONResponse({"cameras": cameras, "problems": box.problems(), "today": today})


@router.get("/data/still")
def still(camera: LocalCamera) -> Response:
    return Response(camera.still(), media_type="image/jpeg")


@router.get("/data/live")
def live(camera: LocalCamera) -> Response:
    """The place, and the running count there, with no gender or age."""
    row = totals_row(camera.running())
    return JSONResponse(
        place_settings(camera.place)
        | {"counts": {name: row[name] or 0 for name in ("faces", "in", "out")}}
        | {"health": asdict(camera.health())}
    )


@router.put("/data/place")
def move(box: ThisBox, camera: LocalCamera, place: Annotated[dict[str, Any], Body()]) -> Response:
    box.move(camera, parse_place(place))
    return live(camera)
