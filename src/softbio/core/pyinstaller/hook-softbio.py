"""What PyInstaller cannot see: the models, and the modules that softbio imports on first use."""

from PyInstaller.utils.hooks import collect_data_files, collect_submodules

# Training, serving and `large` are left out, as they would bring in every installed extra.
_PREDICTING = ("core", "media", "runtime", "faces", "tracking", "counting")

datas = collect_data_files("softbio")
excludedimports = ["softbio.runtime.large", "softbio.runtime.large_network"]
hiddenimports = [
    name
    for part in _PREDICTING
    for name in collect_submodules(f"softbio.{part}")
    if name not in excludedimports
]
