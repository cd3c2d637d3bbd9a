"""Builds for instruction sets that this processor may lack, in build/neon and build/avx512."""

import os
import platform
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
JOBS = str(os.cpu_count())


@dataclass
class Rig:
    isa: str
    folder: Path
    command: list[str]


def run(*command, **options):
    result = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def build(isa, emulator, *options):
    folder = ROOT / "build" / isa
    run("cmake", "-S", ROOT, "-B", folder, "-DFERRULE_TESTS=ON", "-DFERRULE_WERROR=ON", *options)
    run("cmake", "--build", folder, "--parallel", JOBS)
    return Rig(isa, folder, [*emulator, str(folder / "ferrule")])


def build_neon():
    for tool in "aarch64-linux-gnu-gcc", "qemu-aarch64":
        if not shutil.which(tool):
            pytest.skip(
                f"NEON: {tool} is not installed"
                " (Debian: gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user)"
            )
    # The oldest AArch64 core, on which an instruction from any later extension is illegal.
    emulator = ["qemu-aarch64", "-cpu", "cortex-a53", "-L", "/usr/aarch64-linux-gnu"]
    # Arm's cmocka brings a second libc, with which that loader hangs in starting a thread.
    emulator += ["-E", "LD_LIBRARY_PATH=/usr/aarch64-linux-gnu/lib"]
    return build(
        "neon",
        emulator,
        "-DCMAKE_SYSTEM_NAME=Linux",
        "-DCMAKE_SYSTEM_PROCESSOR=aarch64",
        "-DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc",
        f"-DCMAKE_CROSSCOMPILING_EMULATOR={';'.join(emulator)}",
    )


def build_neondot():
    """The same build, on a core with dot products."""
    rig = build_neon()
    command = ["neoverse-n1" if word == "cortex-a53" else word for word in rig.command]
    return Rig("neondot", rig.folder, command)


def find_simde():
    """The folder with the headers of SIMDe 0.8 or later; older ones lack too much."""
    prefixes = [*os.environ.get("CMAKE_PREFIX_PATH", "").split(os.pathsep), "/usr/local", "/usr"]
    folders = (Path(prefix, "include") for prefix in prefixes if prefix)
    return next((f for f in folders if (f / "simde/x86/avx512/fpclass.h").exists()), None)


def build_avx512():
    if platform.machine() != "x86_64":
        pytest.skip("AVX-512: the emulation needs an x86-64 processor")
    if not (simde := find_simde()):
        pytest.skip("AVX-512: SIMDe 0.8 is not under CMAKE_PREFIX_PATH (conda-forge: simde)")
    python = "-DFERRULE_PYTHON=ON", f"-DPython_EXECUTABLE={sys.executable}"
    return build("avx512", [], f"-DFERRULE_SIMDE_DIR={simde}", *python)


@pytest.fixture(scope="session", params=["neon", "neondot", "avx512"])
def rig(request):
    return {"neon": build_neon, "neondot": build_neondot, "avx512": build_avx512}[request.param]()


@pytest.fixture(scope="session")
def run_checked():
    """Runs a command that must succeed, and returns what it printed."""
    return run
