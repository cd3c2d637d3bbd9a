"""A Python environment with PyTorch, built in the cache when an export first needs it."""

import os
import shutil
from pathlib import Path

from bench import cache, environments

# Pinned, since the exported graphs change with each of these. Keyed by the name that pip uses.
VERSIONS = {"torch": "2.13", "timm": "1.0", "transformers": "5.17", "onnx": "1.22"}
ONNXSCRIPT = "onnxscript==0.7.*"


def python() -> Path:
    """The interpreter to export with: `$FERRULE_EXPORT_PYTHON`, or else the cache's own."""
    if chosen := os.environ.get("FERRULE_EXPORT_PYTHON"):
        if not (found := shutil.which(chosen)):
            raise cache.UnavailableError(f"FERRULE_EXPORT_PYTHON: {chosen} is not a program")
        return Path(found).absolute()

    return environments.python("export-env", [ONNXSCRIPT], prefer_conda=VERSIONS)
