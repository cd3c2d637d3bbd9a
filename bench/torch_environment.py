"""A Python environment with PyTorch, built in the cache when an export first needs it."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

from bench import cache

# Pinned, since the exported graphs change with each of these. Keyed by the name that pip uses.
VERSIONS = {"torch": "2.13", "timm": "1.0", "transformers": "5.17", "onnx": "1.22"}
ONNXSCRIPT = "onnxscript==0.7.*"


def python() -> Path:
    """The interpreter to export with: `$FERRULE_EXPORT_PYTHON`, or else the cache's own."""
    if chosen := os.environ.get("FERRULE_EXPORT_PYTHON"):
        if not (found := shutil.which(chosen)):
            raise cache.UnavailableError(f"FERRULE_EXPORT_PYTHON: {chosen} is not a program")
        return Path(found).absolute()

    # An environment cannot be renamed into place, so a stamp marks it as complete instead.
    prefix = cache.root() / "export-env"
    stamp, contents = prefix / "ferrule-requirements.txt", "\n".join(_pip_requirements())
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != contents:
            cache.progress(f"installing PyTorch in {prefix}; this happens once and takes minutes")
            shutil.rmtree(prefix, ignore_errors=True)
            _install(prefix)
            stamp.write_text(contents)
    return prefix / "bin" / "python"


def _pip_requirements() -> list[str]:
    return [*(f"{name}=={version}.*" for name, version in VERSIONS.items()), ONNXSCRIPT]


def _install(prefix: Path) -> None:
    pip_install = [str(prefix / "bin" / "python"), "-m", "pip", "install"]
    # conda-forge has a CPU-only PyTorch; the default wheel brings gigabytes of CUDA with it.
    if micromamba := shutil.which("micromamba"):
        packages = [
            f"{'pytorch-cpu' if name == 'torch' else name}={version}"
            for name, version in VERSIONS.items()
        ]
        create = [micromamba, "create", "--yes", "--prefix", str(prefix), "-c", "conda-forge"]
        _run([*create, "python=3.11", "pip", *packages])
        _run([*pip_install, ONNXSCRIPT])
    else:
        _run([sys.executable, "-m", "venv", str(prefix)])
        _run([*pip_install, *_pip_requirements()])


def _run(command: list[str]) -> None:
    if subprocess.run(command, stdout=sys.stderr.fileno(), check=False).returncode:
        raise cache.UnavailableError(f"could not install PyTorch: `{' '.join(command)}` failed")
