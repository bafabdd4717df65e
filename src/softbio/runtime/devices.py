"""The devices that a model can run on. Light to import, as the command line lists them."""

from softbio.core.errors import SoftbioError

DEVICES = ("auto", "cpu", "cuda", "coreml", "openvino")


def check_device(device: str) -> None:
    if device not in DEVICES:
        raise SoftbioError(f"no device '{device}'; choose from: {', '.join(DEVICES)}")
