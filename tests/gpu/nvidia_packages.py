"""NVIDIA's packages from PyPI, and the stand-in for the driver that is built on them."""

import ctypes
import fcntl
import hashlib
import importlib.util
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
LIBRARIES = ("libcuda.so.1", "libnvrtc.so.13", "libcublasLt.so.13")
NEEDED = ("include/cuda.h", "include/crt", "include/nv", "lib/libnvrtc.so.13", "include/cublasLt.h")


def find_toolkit():
    """The folder with NVIDIA's include/ and lib/. Skips the test if something is missing."""
    spec = importlib.util.find_spec("nvidia")
    for folder in spec.submodule_search_locations or () if spec else ():
        if all(Path(folder, "cu13", name).exists() for name in NEEDED) and shutil.which("g++"):
            return Path(folder, "cu13")
    return pytest.skip("needs g++ and NVIDIA's packages, which `make check-cuda` installs")


def compile_cxx(toolkit, *arguments):
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-isystem", toolkit / "include"]
    result = subprocess.run(["g++", *flags, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def build_stand_in(toolkit, build_dir):
    """Returns a folder in which each of the provider's three libraries is the stand-in."""
    sources = sorted((HERE / "stand_in").iterdir())
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, [*sources, Path(__file__)])))
    digest.update(bytes(toolkit))
    folder = build_dir / "stand_in" / digest.hexdigest()[:12]
    (folder / "kernels").mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / LIBRARIES[-1]).exists():
            link_stand_in(toolkit, folder, [path for path in sources if path.suffix == ".cc"])
    return folder


def link_stand_in(toolkit, folder, sources):
    real = [toolkit / "lib" / name for name in LIBRARIES[1:]]
    kernel_compiler = (
        "g++ -x c++ -std=c++17 -O1 -pipe -shared -fPIC -fno-gnu-unique -nostdlib -DSTAND_IN_KERNEL "
        f"-include '{HERE / 'stand_in/cuda_on_cpu.h'}' -"
    )
    texts = {
        "KERNEL_COMPILER": kernel_compiler,
        "KERNEL_FOLDER": folder / "kernels",
        "REAL_NVRTC": real[0],
    }
    compile_cxx(
        toolkit,
        *("-O2", "-fvect-cost-model=dynamic", "-shared", "-fPIC", "-Wl,-Bsymbolic"),
        *(f'-D{name}="{text}"' for name, text in texts.items()),
        *(*sources, "-Wl,--no-as-needed", *real, f"-Wl,-rpath,{toolkit / 'lib'}"),
        *("-o", folder / "stand_in.so"),
    )
    for name in LIBRARIES:
        (folder / name).symlink_to("stand_in.so")


class StandIn:
    """The stand-in's settings and counters, by name."""

    def __init__(self, folder):
        self.folder = folder
        self.library = ctypes.CDLL(str(folder / LIBRARIES[0]))
        self.library.stand_in_get.restype = ctypes.c_long

    def __getitem__(self, name):
        return self.library.stand_in_get(name.encode())

    def __setitem__(self, name, value):
        self.library.stand_in_set(name.encode(), ctypes.c_long(value))

    def count(self, action, *names):
        """By how much calling `action` raises each of the counters."""
        before = [self[name] for name in names]
        action()
        return tuple(self[name] - old for name, old in zip(names, before, strict=True))
