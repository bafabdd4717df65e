"""`serve`: put a box, its routes and the guards together, and run them."""

import contextlib
import os
import tempfile
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response

from softbio import __version__
from softbio.core.errors import SoftbioError
from softbio.server import web
from softbio.server.box import Box
from softbio.server.routes import monitoring, pages, totals
from softbio.server.routes.predict import UPLOAD_LIMIT, predict_router
from softbio.server.site import read_site
from softbio.server.store.database import DatabaseAwayError


def site_app(box: Box, *, token: str | None = None, demo: bool = False) -> FastAPI:
    """The API and the pages of `box`. With `demo`, each page says that its data is made up."""
    app = web.create_app("softbio", token=token, body_limit=UPLOAD_LIMIT, version=__version__)
    app.state.box, app.state.demo = box, demo
    app.state.registry = monitoring.make_registry(box)
    app.add_middleware(monitoring.RequestTimer, registry=app.state.registry)
    app.add_exception_handler(DatabaseAwayError, _unavailable)
    predictor = box.predictor
    predict = predict_router(
        lambda image: [face.to_dict() for face in predictor.predict(image)], predictor.threads
    )
    for router in (predict, totals.router, monitoring.router, pages.router):
        app.include_router(router)
    return app


def serve(
    site: Path | None = None, *, demo: bool = False, host: str = "127.0.0.1", port: int = 8000
) -> None:
    """Count and serve until Ctrl-C or SIGTERM.

    Args:
        site: The site file. Without one there are no cameras, and nothing is kept.
        demo: Use a composed camera and made-up history in place of a site file.
        host: The address to listen on. Any but loopback needs the variable SOFTBIO_TOKEN.
        port: 0 takes any free one.
    """
    if site and demo:
        raise SoftbioError("--demo brings its own site; give either that or a site file")
    with contextlib.ExitStack() as stack:
        if site is None:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="softbio-"))
            site = Path(folder, "site.toml")
            site.touch()
        if demo:
            from softbio.server.demo import write_demo

            write_demo(site)
        box = Box(read_site(site))
        app = site_app(box, token=os.environ.get(web.TOKEN_VARIABLE) or None, demo=demo)
        web.run_app(app, host, port, during=box.running())


async def _unavailable(request: Request, error: Exception) -> Response:
    return JSONResponse({"detail": str(error)}, 503, {"retry-after": "10"})
