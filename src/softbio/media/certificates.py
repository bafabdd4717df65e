"""Checking the certificate of a camera that speaks TLS, and saying why one is refused."""

import socket
import ssl
from pathlib import Path
from urllib.parse import urlsplit

from softbio.core.errors import SoftbioError, first_line
from softbio.core.files import PathLike

_PORTS = {"https": 443, "rtsps": 322}
_TIMEOUT = 5.0  # seconds for a handshake


def check_ca_file(ca_file: PathLike) -> None:
    """Refuse a file that holds no certificate, before a camera is blamed for it."""
    try:
        _context(ca_file)
    except OSError as error:
        cause = "it is not in PEM format" if isinstance(error, ssl.SSLError) else error.strerror
        raise SoftbioError(f"no certificate could be read from {ca_file}: {cause}") from error


def tls_options(address: str, ca_file: PathLike | None) -> dict[str, str]:
    """FFmpeg's options for checking the server at `address`."""
    options = {"tls_verify": "1"}
    # PyAV's wheels look for the system's certificates where the machine that built them kept them.
    if trusted := ca_file or ssl.get_default_verify_paths().cafile:
        options["ca_file"] = str(trusted)
    if ca_file and (name := _pinned_name(address, ca_file)):
        options["verifyhost"] = name
    return options


def tls_context(address: str, ca_file: PathLike | None) -> ssl.SSLContext:
    """The same checks, for Python's connections."""
    return _context(ca_file, check_hostname=not (ca_file and _pinned_name(address, ca_file)))


def refusal(address: str, ca_file: PathLike | None) -> str | None:
    """Why the certificate at `address` is refused, if it is. FFmpeg says only "I/O error"."""
    try:
        _handshake(address, tls_context(address, ca_file))
    except ssl.SSLCertVerificationError as error:
        cause = (error.verify_message or first_line(error)).rstrip(".")
        return f"its certificate is not trusted ({cause}); name one to trust with --ca-file"
    except OSError, ValueError:
        pass
    return None


def _pinned_name(address: str, ca_file: PathLike) -> str | None:
    """The name in the server's certificate, if that very certificate is in `ca_file`.

    A camera's factory certificate cannot name the address that the camera is later given, and one
    that the user holds a copy of needs no name to prove whose it is.
    """
    try:
        pem, names = _handshake(address, _context(ca_file, check_hostname=False))
    except OSError, ValueError:
        return None
    held = b"".join(Path(ca_file).read_bytes().split())
    return names[0] if names and "".join(pem.split()).encode() in held else None


def _context(ca_file: PathLike | None, check_hostname: bool = True) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = check_hostname
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if ca_file:
        context.load_verify_locations(ca_file)
    else:
        context.load_default_certs()
    return context


def _handshake(address: str, context: ssl.SSLContext) -> tuple[str, list[str]]:
    """The server's certificate as PEM, and the names that it is for."""
    url = urlsplit(address)
    if url.scheme not in _PORTS or not url.hostname:
        raise ValueError("not a TLS address")
    with (
        socket.create_connection((url.hostname, url.port or _PORTS[url.scheme]), _TIMEOUT) as plain,
        context.wrap_socket(plain, server_hostname=url.hostname) as secure,
    ):
        der, fields = secure.getpeercert(binary_form=True), secure.getpeercert()
    assert der and fields
    return ssl.DER_cert_to_PEM_cert(der), _names(fields)


def _names(fields: dict) -> list[str]:
    alternatives = fields.get("subjectAltName", ())
    subject = [pair for part in fields["subject"] for pair in part]
    kinds = ("DNS", "IP Address", "commonName")
    return [name for kind, name in (*alternatives, *subject) if kind in kinds]
