"""One engine on one model, in a process of its own.

A fresh process starts with cold allocators and a known memory level, and takes its spinning
threads with it when it ends. This file holds both sides: `run` starts the process, `_main` is it.
"""

import os
import pickle
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from bench import cache, engines
from bench.engines import Outputs, Run
from bench.feeds import Feeds

TIMED_SECONDS = 0.35
MIN_TIMED_RUNS = 3
WARM_UP_SHARE = 0.25
TIMEOUT_SECONDS = 300


class FailedError(Exception):
    """The engine refused the model, crashed or hung."""


@dataclass(frozen=True)
class Trial:
    latency_seconds: float
    first_answer_seconds: float
    peak_bytes: int
    outputs: Outputs


def run(engine: str, model: Path, feeds: Feeds, threads: int) -> Trial:
    # The result comes back in a file, since an engine may print to stdout.
    with tempfile.TemporaryDirectory() as scratch:
        result = Path(scratch, "result.pickle")
        try:
            process = subprocess.run(
                [sys.executable, "-m", "bench.trial"],
                input=pickle.dumps((engine, model, feeds, threads, result)),
                cwd=cache.REPOSITORY,
                # NumPy's own threads would spin beside the engine's for a while after import.
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
                capture_output=True,
                timeout=TIMEOUT_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise FailedError(f"no result after {TIMEOUT_SECONDS} s") from None
        if process.returncode:
            messages = process.stderr.decode(errors="replace")
            raise FailedError(f"exit status {process.returncode}\n{messages}".strip())
        return Trial(**pickle.loads(result.read_bytes()))


def _measure(engine: str, model: Path, feeds: Feeds, threads: int) -> Trial:
    open_model = engines.load(engine)
    baseline_bytes = restart_peak_bytes()

    start = time.perf_counter()
    infer = open_model(model, threads)
    infer(feeds)
    first_answer_seconds = time.perf_counter() - start

    latencies, outputs = _time_runs(infer, feeds)
    used_bytes = peak_bytes() - baseline_bytes
    warm = latencies[int(WARM_UP_SHARE * len(latencies)) :]
    return Trial(statistics.median(warm), first_answer_seconds, used_bytes, outputs)


def _time_runs(infer: Run, feeds: Feeds) -> tuple[list[float], Outputs]:
    """Also returns the last run's outputs, which expose an engine that goes wrong when warm."""
    latencies: list[float] = []
    deadline = time.perf_counter() + TIMED_SECONDS
    while True:
        start = time.perf_counter()
        outputs = infer(feeds)
        end = time.perf_counter()
        latencies.append(end - start)
        if end >= deadline and len(latencies) >= MIN_TIMED_RUNS:
            return latencies, outputs
        del outputs  # Or two runs' outputs would count towards the peak.


def restart_peak_bytes() -> int:
    """Lowers the recorded peak to the present level, where the system can, and returns it."""
    if sys.platform == "linux":
        Path("/proc/self/clear_refs").write_text("5")
    return peak_bytes()


def peak_bytes() -> int:
    if sys.platform == "linux":
        # Linux carries ru_maxrss over from the parent process; VmHWM is this one's alone.
        (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
        return 1024 * int(kibibytes)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # In bytes on macOS.


def _main() -> None:
    engine, model, feeds, threads, result = pickle.load(sys.stdin.buffer)
    # The cores of a virtual machine differ in speed, so every engine gets the same one.
    if threads == 1 and sys.platform == "linux":
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    result.write_bytes(pickle.dumps(vars(_measure(engine, model, feeds, threads))))


if __name__ == "__main__":
    _main()
