"""The machine that the benchmark runs on: its name, and the most arithmetic it can do."""

import os
import platform
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path


def processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.+)", cpuinfo.read_text() if cpuinfo.exists() else "")
    return f"{name[1] if name else platform.machine()}, {os.cpu_count()} logical cores"


def fma_ceilings(thread_counts: Iterable[int]) -> dict[int, float]:
    """Measured float32 operations per second, by thread count."""
    compiler = shlex.split(os.environ.get("CC") or "cc")
    source = Path(__file__).with_name("fma_ceiling.c")
    flags = ["-O3", "-march=native", "-ffp-contract=fast", "-pthread"]
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, "fma_ceiling")
        subprocess.run([*compiler, *flags, source, "-o", program], check=True)
        return {
            threads: float(subprocess.check_output([program, str(threads)]))
            for threads in thread_counts
        }
