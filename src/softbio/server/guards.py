"""What every request passes before it reaches a route: host, origin, token and size."""

import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

COOKIE = "softbio_session"
SIGN_IN = "/sign-in"
_POLICY = (
    "default-src 'self'; img-src 'self' blob: data:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)
_SECURITY_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),  # a browser must not keep a camera's picture on its disk
]


def is_loopback(host: str) -> bool:
    """Whether a host name or address can only mean this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def session_cookie(token: str) -> str:
    """What a signed-in browser holds, so that it does not hold the token itself."""
    return hmac.new(token.encode(), b"session", "sha256").hexdigest()


def same_secret(given: str, expected: str) -> bool:
    """Compare in a time that does not tell how much of `given` is right."""
    return hmac.compare_digest(given.encode(), expected.encode())


class Guards:
    """ASGI middleware that refuses other sites, strangers and oversized bodies.

    Args:
        app: What it protects.
        token: The secret that every request must show, or None to answer only loopback names.
        body_limit: The most bytes that a request's body may have.
    """

    def __init__(self, app: ASGIApp, token: str | None, body_limit: int) -> None:
        self._app, self._token, self._body_limit = app, token, body_limit
        self._too_large = f"the request is larger than the limit of {body_limit / 1e6:g} MB"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self._body_limit:
                raise HTTPException(413, self._too_large)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                given = dict(headers := message.get("headers", ()))  # a route's own choice stands
                missing = [header for header in _SECURITY_HEADERS if header[0] not in given]
                message["headers"] = [*headers, *missing]
            await send(message)

        answer = self._refusal(Request(scope)) or self._app
        await answer(scope, receive_within_limit, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        # Another site can point its own name at this machine. It has no token to show, so the name
        # matters only where there is none.
        if not self._token and not is_loopback(_host_name(request)):
            return _error(403, "without a token, this server answers only to localhost")
        if _from_another_site(request):
            return _error(403, "requests from another site's pages are refused")
        if not self._may_enter(request):
            if request.method == "GET" and "text/html" in request.headers.get("accept", ""):
                return RedirectResponse(SIGN_IN, 303)
            refusal = _error(401, "send the token in a header: Authorization: Bearer TOKEN")
            refusal.headers["www-authenticate"] = "Bearer"
            return refusal
        if int(request.headers.get("content-length", 0)) > self._body_limit:
            return _error(413, self._too_large)
        return None

    def _may_enter(self, request: Request) -> bool:
        path = request.scope["path"]
        if not self._token or path == SIGN_IN or path.startswith("/static/"):
            return True
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return same_secret(given.strip(), self._token)
        return same_secret(request.cookies.get(COOKIE, ""), session_cookie(self._token))


def _host_name(request: Request) -> str:
    try:
        return urlsplit("//" + request.headers.get("host", "")).hostname or ""
    except ValueError:
        return ""


def _from_another_site(request: Request) -> bool:
    headers = request.headers
    if "origin" in headers:
        return headers["origin"].partition("://")[2].lower() != headers.get("host", "").lower()
    follows_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
    return headers.get("sec-fetch-site") in ("cross-site", "same-site") and not follows_link


def _error(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, status)
