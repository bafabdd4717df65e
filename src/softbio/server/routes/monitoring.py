"""`GET /healthz` and `GET /metrics`. Neither holds gender or age."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import prometheus_client as prometheus
from fastapi import APIRouter, Request, Response
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from softbio.server.box import Box
from softbio.server.cameras import Health
from softbio.server.routes.parameters import ThisBox

router = APIRouter()


@dataclass
class Status:
    """This box's state. `problems` are those of the store."""

    status: Literal["ok", "degraded"]
    cameras: dict[str, Health]
    problems: list[str]


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz", summary="Health", response_description="This box's cameras and store.")
async def healthz(box: ThisBox) -> Status:
    """Always 200 while the server runs, since a restart mends neither a camera nor a database.
    `status` is `degraded` if a camera is down or slowed, or minutes cannot be stored."""
    cameras = {name: camera.health() for name, camera in box.cameras.items()}
    problems = box.problems()
    unwell = problems or any(health.state in ("down", "slowed") for health in cameras.values())
    return Status("degraded" if unwell else "ok", cameras, problems)


@router.get(
    "/metrics",
    summary="Prometheus metrics",
    response_class=Response,
    response_description="Prometheus's text format.",
)
def metrics(request: Request) -> Response:
    """Each camera's state, frame rate and count; waiting minutes; requests; memory and CPU."""
    text = prometheus.generate_latest(request.app.state.registry)
    return Response(text, media_type=prometheus.CONTENT_TYPE_LATEST)


def make_registry(box: Box) -> prometheus.CollectorRegistry:
    """The metrics of `box` and of the process."""
    registry = prometheus.CollectorRegistry()
    registry.register(_BoxCollector(box))
    prometheus.ProcessCollector(registry=registry)
    return registry


class RequestTimer:
    """ASGI middleware that counts and times requests, by route and status."""

    def __init__(self, app: ASGIApp, registry: prometheus.CollectorRegistry) -> None:
        self._app = app
        self._seconds = prometheus.Histogram(
            "softbio_request_seconds", "Time to answer.", ["route", "status"], registry=registry
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()

        async def send_and_time(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path", "other")  # a path could be anything
                self._seconds.labels(route, message["status"]).observe(time.perf_counter() - began)
            await send(message)

        await self._app(scope, receive, send_and_time)


class _BoxCollector(Collector):
    def __init__(self, box: Box) -> None:
        self._box = box

    def collect(self) -> Iterator[Metric]:
        box = self._box
        gauge, counter = GaugeMetricFamily, CounterMetricFamily
        for kind, name, meaning, read in (
            (gauge, "camera_up", "1 while frames arrive.", lambda c: c.health().is_up),
            (gauge, "camera_fps", "Frames a second.", lambda c: c.health().frames_per_second),
            (gauge, "camera_slowed_seconds", "Wait between searches, or 0.", lambda c: c.throttle.interval),
            (counter, "camera_crashes", "Restarts after a failure.", lambda c: c.crashes),
            (counter, "faces", "Visitors in finished minutes.", lambda c: c.counted.faces),
            (counter, "seen_seconds", "Time watched.", lambda c: c.counted.seconds_seen),
        ):  # fmt: skip
            family = kind(f"softbio_{name}", meaning, labels=["camera"])
            for camera in box.cameras.values():
                family.add_metric([camera.name], float(read(camera)))
            yield family
        yield gauge("softbio_database_up", "1 while it takes minutes.", not box.database_problem)
        yield gauge("softbio_waiting_minutes", "Not yet in the database.", box.outbox.waiting())
