"""Make a guarded web application, render its pages, and run it."""

import contextlib
import gc
import logging
import socket
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

import jinja2
import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from fastapi.staticfiles import StaticFiles

from softbio.core.errors import SoftbioError
from softbio.server import guards

TOKEN_VARIABLE = "SOFTBIO_TOKEN"
SHORTEST_TOKEN = 16  # characters; too many to guess over a network
_SESSION_SECONDS = 30 * 24 * 3600
_SHUTDOWN_SECONDS = 5  # for open requests to finish, well within systemd's patience
_FOLDER = Path(__file__).parent
_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_FOLDER / "templates"), autoescape=True
)


def create_app(
    title: str, *, token: str | None = None, body_limit: int = 1_000_000, **options: Any
) -> FastAPI:
    """An application behind the guards, with the `static` folder at /static.

    Its pages may run no inline script or style, and load nothing from outside. A `SoftbioError`
    in a route becomes a 422, and every refusal is `{"detail": "the cause"}`.

    Args:
        title: Its name in OpenAPI.
        token: A secret that every request must show. Without one it runs only on loopback.
        body_limit: The most bytes in a request's body.
        options: Passed on to `FastAPI`.
    """
    if token is not None and (len(token) < SHORTEST_TOKEN or not token.isascii()):
        raise SoftbioError(
            f"the token needs {SHORTEST_TOKEN} or more ASCII characters; "
            "make one with: openssl rand -hex 16"
        )
    app = FastAPI(title=title, docs_url=None, redoc_url=None, **options)  # those pages use a CDN
    app.state.token = token
    app.add_middleware(guards.Guards, token=token, body_limit=body_limit)
    app.add_exception_handler(SoftbioError, _explain)
    app.add_exception_handler(RequestValidationError, _explain)
    app.mount("/static", StaticFiles(directory=_FOLDER / "static"))
    if token:
        app.add_route(guards.SIGN_IN, _sign_in, ["GET", "POST"], include_in_schema=False)
    return app


def page(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    """Render a file of the `templates` folder, with `values` escaped."""
    return HTMLResponse(_templates.get_template(template).render(values), status)


def listen(app: FastAPI, host: str, port: int) -> socket.socket:
    """Open the socket for `app`. Port 0 takes any free one."""
    if not guards.is_loopback(host) and not app.state.token:
        raise SoftbioError(
            f"other machines could reach {host}, so it needs a token; "
            f"first run: export {TOKEN_VARIABLE}=$(openssl rand -hex 16)"
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise SoftbioError(
            f"cannot listen on {host} port {port} ({cause}); choose another with --port"
        ) from error


def address_of(listener: socket.socket) -> str:
    """The address to open in a browser."""
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def make_server(app: FastAPI) -> uvicorn.Server:
    """A server that logs no request, since an address can hold what a user typed."""
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level=logging.ERROR,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    return uvicorn.Server(config)


def run_app(
    app: FastAPI,
    host: str = "127.0.0.1",
    port: int = 8000,
    during: contextlib.AbstractContextManager[Any] | None = None,
) -> None:
    """Print the address, and serve `app` until Ctrl-C or SIGTERM.

    `during` is entered once the port is known to be free, and left when the server has stopped.
    """
    during = during or contextlib.nullcontext()
    with listen(app, host, port) as listener, during, contextlib.suppress(KeyboardInterrupt):
        print(f"Open {address_of(listener)} in a browser. Ctrl-C stops.", flush=True)
        # Otherwise the collector walks every imported module now and then, and stalls a request.
        gc.freeze()
        try:
            make_server(app).run([listener])
        finally:
            gc.unfreeze()


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):  # its own answer would repeat the whole input
        causes = [f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors()]
        return JSONResponse({"detail": "; ".join(causes)}, 422)
    return JSONResponse({"detail": str(error)}, 422)


async def _sign_in(request: Request) -> Response:
    if request.method != "POST":
        return page("sign_in.html")
    token = request.app.state.token
    form = parse_qs((await request.body()).decode(errors="replace"))
    if not guards.same_secret(form.get("token", [""])[0].strip(), token):
        return page("sign_in.html", 401, wrong=True)
    response = RedirectResponse("/", 303)
    response.set_cookie(
        guards.COOKIE,
        guards.session_cookie(token),
        max_age=_SESSION_SECONDS,
        httponly=True,
        secure=request.url.scheme == "https",
    )
    return response
