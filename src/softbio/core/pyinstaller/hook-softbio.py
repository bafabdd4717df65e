"""What PyInstaller cannot see: the models, and the modules that softbio imports on first use."""

from PyInstaller.utils.hooks import collect_data_files, collect_submodules

# Training and serving are left out, as they would bring in every installed extra.
_PREDICTING = ("core", "media", "runtime", "faces", "tracking", "counting")

datas = collect_data_files("softbio")
hiddenimports = [name for part in _PREDICTING for name in collect_submodules(f"softbio.{part}")]
