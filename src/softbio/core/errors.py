"""The errors that softbio raises on purpose. Each message is one line: the cause, then the cure."""

from collections.abc import Iterator
from contextlib import contextmanager


class SoftbioError(Exception):
    """A call that cannot be carried out as given."""


class UnreadableError(SoftbioError):
    """One image or video that cannot be decoded. Work on the others can go on."""


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


@contextmanager
def needs_extra(extra: str | None) -> Iterator[None]:
    """Turn a failed import into the command that installs what is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        if extra is None:
            raise
        raise SoftbioError(
            f"this needs the '{extra}' extra ({error.name} is not installed); "
            f'in softbio\'s source folder, run: pip install ".[{extra}]"'
        ) from error
