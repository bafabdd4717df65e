"""Network addresses, and how much of one may be shown."""

import os
import re

_URL = re.compile(r"(rtsps?|https?)://", re.IGNORECASE)
_SCHEME = re.compile(r"((rtsps?|https?)(:?/+|:)|[a-z][a-z0-9+.-]*://)?", re.IGNORECASE)
# A login, a setting after a slash, or a query after a host's name. A drive letter is no login.
_WITHOUT_SCHEME = re.compile(
    r"(?![a-z]:\\).*:.*@|.*[/?].*=|[\w-]+(\.[\w-]+)*[.:]\w+/.*\?", re.IGNORECASE | re.DOTALL
)
_HOST = r"(\[[\w:.%]+\]|[\w.-]+)(:\d{1,5})?"
# Cameras put passwords in a path's settings too. Only these are known to be harmless.
_PATH = r"(/([^?#=@]|(?<=channel)=(?=\d+\b)|(?<=stream)=(?=\d+\b))*)?"
_SHOWN = re.compile(rf"{_HOST}{_PATH}(=|(?=[?#])|\Z)")
_SECRET_SETTING = re.compile(
    r"[/?].*?(user|name|login|mail|pass|password|passwd|pwd|token|key|auth|secret)=",
    re.IGNORECASE | re.DOTALL,
)


def is_url(source: str) -> bool:
    return bool(_URL.match(source))


def looks_like_address(source: str) -> bool:
    """Whether this is an address of any kind, even one with a wrong scheme or none."""
    return not os.path.exists(source) and ("://" in source or bool(_WITHOUT_SCHEME.match(source)))


def public_name(source: str) -> str:
    """`source` as it may be shown: an address loses its login, its query and its settings.

    People type passwords without escaping them, so an @ may end a login or lie in a password on
    either side of the host. Where that leaves the host in doubt, the host is hidden too.
    """
    if not looks_like_address(source):
        return source
    scheme = _SCHEME.match(source)[0]  # type: ignore[index]
    address = source[len(scheme) :]
    if setting := _SECRET_SETTING.search(address):
        address = address[: setting.end()]
    login, _, rest = address.rpartition("@")
    if re.search(r"[?#=]", login):  # then the last @ may lie in a setting of another name
        if re.match(r"[\w.-]+[/?#]", login):  # a host with no login before it
            rest = login
        elif "@" in login or re.match(rf"{_HOST}[/?#]", login):
            rest = ""
    shown = _SHOWN.match(rest)
    return scheme + (re.sub(r"=\Z", "=…", shown[0]) if shown else "…")
