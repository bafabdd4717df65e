"""Keep the converters' libraries from talking, and from changing the host program's logging."""

import contextlib
import logging
from collections.abc import Iterator


def _is_error(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.ERROR


@contextlib.contextmanager
def root_logger_guarded() -> Iterator[None]:
    """They log advice straight to the root logger, which installs a handler there if it has none."""
    placeholder = logging.NullHandler()
    logging.root.addHandler(placeholder)
    logging.root.addFilter(_is_error)  # other loggers' records do not pass through this
    try:
        yield
    finally:
        logging.root.removeFilter(_is_error)
        logging.root.removeHandler(placeholder)
