"""Pretrained weights come from the Hugging Face hub, once."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from softbio.core.errors import SoftbioError, first_line


@contextmanager
def loading(name: str) -> Iterator[None]:
    try:
        yield
    except SoftbioError:
        raise
    except Exception as error:  # the hub, its HTTP client and safetensors each have their own
        raise SoftbioError(
            f"could not download or open the pretrained weights of {name} ({first_line(error)}); "
            "check the network and free space, then run the same command with --resume"
        ) from error


def from_pretrained(kind: Any, name: str) -> Any:
    """Load one part of a Transformers model, without its report on the parts left unused."""
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    with loading(name):
        return kind.from_pretrained(name)
