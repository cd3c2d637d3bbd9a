"""Environments for packages that are heavy or that clash, built in the cache when needed."""

import fcntl
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from bench import cache


def python(
    name: str, requirements: Sequence[str], prefer_conda: Mapping[str, str] | None = None
) -> Path:
    """The interpreter of an environment, which is built again whenever its requirements change.

    `prefer_conda` holds further packages, by pip's name, each with the start of its version.
    """
    prefer_conda = prefer_conda or {}
    everything = [*(f"{key}=={version}.*" for key, version in prefer_conda.items()), *requirements]

    # An environment cannot be renamed into place, so a stamp marks it as complete instead.
    prefix = cache.root() / name
    interpreter = prefix / "bin" / "python"
    stamp, contents = prefix / "ferrule-requirements.txt", "\n".join(everything)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != contents:
            cache.progress(f"installing packages in {prefix}; this happens once and takes minutes")
            shutil.rmtree(prefix, ignore_errors=True)
            _create(prefix, prefer_conda)
            _run([str(interpreter), "-m", "pip", "install", *everything])
            stamp.write_text(contents)
    return interpreter


def npm_package(name: str, version: str) -> Path:
    """The folder of a package, installed without running its scripts."""
    prefix = cache.root() / f"{name}-{version}"
    if not prefix.exists():
        with cache.publishing(prefix) as draft:
            _run(["npm", "install", "--ignore-scripts", f"--prefix={draft}", f"{name}@{version}"])
    return prefix / "node_modules" / name


def conda_package(name: str, version: str) -> Path:
    """The prefix of one of conda-forge's packages. Needs micromamba."""
    prefix = cache.root() / f"{name}-{version.partition('=')[0]}"
    stamp = prefix / "ferrule-complete"
    if not stamp.exists():
        _run(
            [
                "micromamba",
                "create",
                "--yes",
                f"--prefix={prefix}",
                "-cconda-forge",
                f"{name}={version}",
            ]
        )
        stamp.touch()
    return prefix


def _create(prefix: Path, prefer_conda: Mapping[str, str]) -> None:
    # conda-forge has a CPU-only PyTorch; the default wheel brings gigabytes of CUDA with it.
    if prefer_conda and (micromamba := shutil.which("micromamba")):
        packages = [
            f"{'pytorch-cpu' if name == 'torch' else name}={version}"
            for name, version in prefer_conda.items()
        ]
        create = [micromamba, "create", "--yes", "--prefix", str(prefix), "-c", "conda-forge"]
        _run([*create, "python=3.11", "pip", *packages])
    else:
        _run([sys.executable, "-m", "venv", str(prefix)])


def _run(command: list[str]) -> None:
    if subprocess.run(command, stdout=sys.stderr.fileno(), check=False).returncode:
        raise cache.UnavailableError(f"could not build an environment: {' '.join(command)} failed")
