"""One round of engines on one model, each in a process of its own.

A fresh process starts with cold allocators and a known memory level. A shared machine's speed
drifts within seconds, so the processes take short turns, and between its turns each is suspended
with its spinning threads. This file holds both sides: `run` starts the processes, `_main` is one.
"""

import os
import pickle
import re
import resource
import select
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench import cache, engines
from bench.engines import Outputs, Run
from bench.feeds import Feeds

TURNS = 5
TURN_SECONDS = 0.07
WARM_UP_SHARE = 0.25
TIMEOUT_SECONDS = 300


@dataclass(frozen=True)
class Trial:
    latency_seconds: float
    first_answer_seconds: float
    peak_bytes: int
    outputs: Outputs


def run(names: Sequence[str], model: Path, feeds: Feeds, threads: int) -> dict[str, Trial | str]:
    """For an engine that refused the model, crashed or hung, gives the reason."""
    with ExitStack() as stack:
        processes = {name: _Process(stack) for name in names}
        for process in processes.values():
            process.ask("start")  # so that none is still starting while another is timed
        for name, process in processes.items():
            process.ask((name, model, feeds, threads))
        for _ in range(TURNS - 1):
            for process in processes.values():
                process.ask("next turn")
        results = {name: process.ask("last turn") for name, process in processes.items()}
        return {name: processes[name].failure or Trial(**results[name]) for name in names}


class _Process:
    def __init__(self, stack: ExitStack) -> None:
        self.failure = ""
        self._messages = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._child = stack.enter_context(
            subprocess.Popen(
                [sys.executable, "-m", "bench.trial"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._messages,
                cwd=cache.REPOSITORY,
                # NumPy's own threads would spin beside the engine's for a while after import.
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
            )
        )
        stack.callback(self._child.kill)

    def ask(self, request: object) -> Any:
        """Lets the process run until it has answered."""
        child = self._child
        assert child.stdin
        assert child.stdout
        if self.failure:
            return None
        child.send_signal(signal.SIGCONT)
        try:
            pickle.dump(request, child.stdin)
            child.stdin.flush()
            if select.select([child.stdout], [], [], TIMEOUT_SECONDS)[0]:
                return pickle.load(child.stdout)
            self.failure = f"no result after {TIMEOUT_SECONDS} s"
        except (BrokenPipeError, EOFError):
            status = child.wait()
            self._messages.seek(0)
            messages = self._messages.read().decode(errors="replace")
            self.failure = f"exit status {status}\n{messages}".strip()
        finally:
            child.send_signal(signal.SIGSTOP)
        return None


def _take_turn(infer: Run, feeds: Feeds) -> tuple[float, Outputs]:
    """Also returns the last run's outputs, which expose an engine that goes wrong when warm."""
    latencies: list[float] = []
    deadline = time.perf_counter() + TURN_SECONDS
    while True:
        start = time.perf_counter()
        outputs = infer(feeds)
        end = time.perf_counter()
        latencies.append(end - start)
        if end >= deadline:
            return statistics.median(latencies[int(WARM_UP_SHARE * len(latencies)) :]), outputs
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
    # Answers get a descriptor of their own, since an engine may print to stdout.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def answer(result: object = None) -> Any:
        """Returns the next request."""
        pickle.dump(result, answers)
        answers.flush()
        return pickle.load(sys.stdin.buffer)

    pickle.load(sys.stdin.buffer)
    engine, model, feeds, threads = answer()
    # The cores of a virtual machine differ in speed, so every engine gets the same one.
    if threads == 1 and sys.platform == "linux":
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    open_model = engines.load(engine)
    baseline_bytes = restart_peak_bytes()

    start = time.perf_counter()
    infer = open_model(model, threads)
    infer(feeds)
    first_answer_seconds = time.perf_counter() - start

    latencies = []
    while answer() == "next turn":
        latencies.append(_take_turn(infer, feeds)[0])
    latency, outputs = _take_turn(infer, feeds)
    used_bytes = peak_bytes() - baseline_bytes
    trial = Trial(
        statistics.median([*latencies, latency]), first_answer_seconds, used_bytes, outputs
    )
    answer(vars(trial))


if __name__ == "__main__":
    _main()
