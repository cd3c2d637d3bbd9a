"""Ferrule under ONNX Runtime's name. The classes and functions here are those of `ferrule`."""

import sys as _sys
from importlib.util import find_spec as _find_spec

if not _find_spec("ferrule"):
    raise ImportError(
        "this onnxruntime is Ferrule's drop-in, but Ferrule is not installed: "
        "run `pip install .` in its checkout"
    )

from ferrule import *  # noqa: F403
from ferrule import capi

# The release whose interface this matches, which is what clients compare. Both distributions take
# their version from this line. Ferrule's own is `ferrule.__version__`.
__version__ = "1.32.0"

_sys.modules[f"{__name__}.capi"] = capi
_sys.modules.update({f"{__name__}.capi.{name}": getattr(capi, name) for name in capi.__all__})


def get_version_string() -> str:  # type: ignore[no-redef]
    """Return `__version__`."""
    return __version__
