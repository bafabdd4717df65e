"""Fetching an HLS stream's playlists and segments over TLS.

FFmpeg applies its TLS options to the first playlist only. By its version, it would then check no
other certificate, or refuse the one that the user trusts.
"""

import http.client
import io
import ssl
from urllib import request
from urllib.error import HTTPError
from urllib.parse import unquote, urlsplit

from softbio.core.errors import UnreadableError, first_line

OPTIONS = {"http_persistent": "0", "http_multiple": "0"}  # these need FFmpeg's own connections
_MAX_BYTES = 256 << 20  # several minutes of 4K, where a segment lasts seconds


class Fetcher:
    """Its `open` is PyAV's `io_open`."""

    def __init__(self, context: ssl.SSLContext, timeout: float) -> None:
        self.failure: str | None = None  # why the latest fetch failed, if it did
        self._timeout = timeout
        self._logins = request.HTTPPasswordMgrWithPriorAuth()
        self._opener = request.build_opener(
            request.HTTPSHandler(context=context),
            request.HTTPCookieProcessor(),
            request.HTTPBasicAuthHandler(self._logins),
            request.HTTPDigestAuthHandler(self._logins),
        )

    def resolve(self, address: str) -> str:
        """Where `address` leads after redirects, as the playlist's links are relative to that."""
        return self._fetch(address, {})[0]

    def open(self, address: str, flags: int, options: dict[str, str]) -> io.BytesIO:
        headers = {}
        if "end_offset" in options:  # a segment that is part of a larger file
            headers["Range"] = f"bytes={options['offset']}-{int(options['end_offset']) - 1}"
        try:
            self.failure, data = None, self._fetch(address, headers)[1]
        except UnreadableError as error:  # an exception cannot pass through FFmpeg
            self.failure, data = str(error), b""
        return io.BytesIO(data)

    def _fetch(self, address: str, headers: dict[str, str]) -> tuple[str, bytes]:
        try:
            with self._opener.open(self._request(address, headers), None, self._timeout) as answer:
                return answer.url, answer.read(_MAX_BYTES)
        except HTTPError as error:
            error.close()
            raise UnreadableError(f"Server returned {error.code}") from None
        except OSError as error:
            reason = getattr(error, "reason", None) or error
            raise UnreadableError(getattr(reason, "strerror", None) or first_line(error)) from None
        except ValueError, http.client.HTTPException:  # their texts may repeat a password
            raise UnreadableError("a malformed address or answer") from None

    def _request(self, address: str, headers: dict[str, str]) -> request.Request:
        url = urlsplit(address)
        if url.scheme not in ("http", "https"):
            raise UnreadableError("its segments are encrypted, or are not on the web")
        host = url.netloc.rpartition("@")[2]
        if url.username is not None:
            login = unquote(url.username), unquote(url.password or "")
            self._logins.add_password(None, f"{url.scheme}://{host}/", *login)
        return request.Request(url._replace(netloc=host).geturl(), headers=headers)
