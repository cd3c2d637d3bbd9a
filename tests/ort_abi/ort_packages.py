"""ONNX Runtime's headers and libraries, from pinned packages. They are kept in the cache."""

import importlib.util
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from bench import cache

ROOT = Path(__file__).resolve().parents[2]
LAYER = ROOT / "bindings/ort_abi"

GO_MODULE = "github.com/yalue/onnxruntime_go@v1.38.0"
GO_MODULE_SUM = "h1:rbEIjA428hAv5QD71NpkH7TT/Sg89cAuj8bRuwt8ZxQ="
CPP_PACKAGE = "onnxruntime-cpp=1.24.2=*_cpu"


def run(*command, cwd=None, **variables):
    """Runs a tool or a client without the sanitizer that Python may have preloaded."""
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name not in ("LD_PRELOAD", "LSAN_OPTIONS")
    }
    result = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=inherited | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        encoding="utf-8",
    )
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr[-6000:]
    return result


def go_module():
    """The folder of the Go binding, which has the C header of API version 31."""
    module = json.loads(run("go", "mod", "download", "-json", GO_MODULE, cwd="/").stdout)
    assert module["Sum"] == GO_MODULE_SUM
    return Path(module["Dir"])


def cpp_package():
    """The prefix of conda-forge's package, which has the C++ header and a library to link to."""
    prefix = cache.root() / "onnxruntime-cpp-1.24.2"
    if not prefix.exists():
        with cache.publishing(prefix) as draft:
            options = "--quiet", "--yes", "--no-deps", "--channel", "conda-forge"
            run("micromamba", "create", *options, "--prefix", draft, CPP_PACKAGE)
    return prefix


def real_library():
    """The library in the onnxruntime wheel."""
    package = Path(importlib.util.find_spec("onnxruntime").origin).parent
    (library,) = package.glob("capi/libonnxruntime.so.1.*")
    return library


def stand_in(build_dir):
    return build_dir / "ferrule-onnxruntime/libonnxruntime.so.1"


def sanitizer_flags(build_dir):
    """What a program needs in order to load the stand-in of this build."""
    names = re.search(
        r"^FERRULE_SANITIZE:\w+=(.*)", (build_dir / "CMakeCache.txt").read_text(), re.M
    )[1]
    return [f"-fsanitize={names}"] if names else []
