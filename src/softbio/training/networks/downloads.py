"""Pretrained weights come from the Hugging Face hub, once."""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import timm
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import RemoteEntryNotFoundError
from tqdm import tqdm

from softbio.core.errors import SoftbioError, first_line

log = logging.getLogger(__name__)
WEIGHTS = "model.safetensors"
REPORT_SECONDS = 15


class _LoggedProgress(tqdm):
    """Lines for a log file, where the hub's own bar shows nothing."""

    def __init__(self, **options: Any) -> None:
        super().__init__(
            total=options.get("total"),
            initial=options.get("initial", 0),
            mininterval=REPORT_SECONDS,
            file=io.StringIO(),
        )

    def display(self, *_: Any, **__: Any) -> None:
        log.info("Downloaded %.0f of %.0f MB", self.n / 1e6, (self.total or 0) / 1e6)


@contextmanager
def _loading(name: str, repository: str | None) -> Iterator[None]:
    """Fetch the weights in `repository` with progress, and explain a failure to load `name`."""
    try:
        if repository and not try_to_load_from_cache(repository, WEIGHTS):
            log.info("Downloading the pretrained weights of %s, once", name)
            with suppress(RemoteEntryNotFoundError):  # older models name their file otherwise
                hf_hub_download(repository, WEIGHTS, tqdm_class=_LoggedProgress)
        yield
    except SoftbioError:
        raise
    except Exception as error:  # the hub, its HTTP client and safetensors each have their own
        raise SoftbioError(
            f"could not download or open the pretrained weights of {name} ({first_line(error)}); "
            "check the network and free space, then run the same command with --resume"
        ) from error


def create_timm_model(name: str, pretrained: bool, **options: Any) -> Any:
    published = timm.models.get_pretrained_cfg(name) if pretrained else None
    with _loading(name, published and published.hf_hub_id):
        return timm.create_model(name, pretrained=pretrained, **options)


def from_pretrained(kind: Any, name: str) -> Any:
    """Load one part of a Transformers model, without its report on the parts left unused."""
    from transformers.utils import logging as reports

    verbosity, had_bars = reports.get_verbosity(), reports.is_progress_bar_enabled()
    reports.set_verbosity_error()
    reports.disable_progress_bar()
    try:
        with _loading(name, name):
            return kind.from_pretrained(name)
    finally:  # these are the host program's settings too
        reports.set_verbosity(verbosity)
        if had_bars:
            reports.enable_progress_bar()
