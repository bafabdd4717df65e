"""`serve`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from softbio.core.errors import needs_extra


def serve(
    site: Annotated[
        Path | None,
        Argument(help="A site.toml that names the cameras. Without one: the API alone."),
    ] = None,
    demo: Annotated[
        bool, Option("--demo", help="Show a composed camera and made-up history.")
    ] = False,
    host: Annotated[
        str, Option(help="The address to listen on. Any but loopback needs SOFTBIO_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
) -> None:
    """Count from cameras, and show the totals on a dashboard and through an HTTP API."""
    with needs_extra("serve"):
        from softbio.server.app import serve as serve_site

        serve_site(site, demo=demo, host=host, port=port)


COMMANDS = (serve,)
