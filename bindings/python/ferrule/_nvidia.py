"""Finds the libraries of NVIDIA's PyPI packages, where the system's loader never looks."""

import contextlib
import ctypes
import importlib.util
from pathlib import Path

from ferrule import _core

_FILES = (
    *("libnvrtc-builtins.so.1[23].*", "libnvrtc.so.1[23]", "libcublasLt.so.1[23]"),
    *("nvrtc-builtins64_1[23]*.dll", "nvrtc64_1[23]0_0.dll", "cublasLt64_1[23].dll"),
)
_FOLDERS = ("*/lib", "*/bin", "*/bin/x86_64")


def preload(directory: str | None = None) -> None:
    """Load NVRTC and cuBLASLt from a folder, or from the packages, for the provider to find."""
    spec = None if directory else importlib.util.find_spec("nvidia")
    packages = (spec and spec.submodule_search_locations) or []
    folders = [
        folder for package in packages for place in _FOLDERS for folder in Path(package).glob(place)
    ]
    for folder in [Path(directory)] if directory else folders:
        for path in (path for pattern in _FILES for path in folder.glob(pattern)):
            with contextlib.suppress(OSError):  # the provider says what it lacks
                ctypes.CDLL(str(path))


def why_unavailable(provider: str) -> str | None:
    """Return why a provider cannot start. The packages are loaded only if it lacks them."""
    reason = _core.why_unavailable(provider)
    if reason and ("library NVRTC" in reason or "library cuBLASLt" in reason):
        preload()
        return _core.why_unavailable(provider)
    return reason
