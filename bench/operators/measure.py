"""Times one case in Ferrule and in onnxruntime."""

import importlib
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

from bench import accuracy, engines
from bench.engines import REFERENCE, SUBJECT, Outputs
from bench.feeds import Feeds
from bench.operators.case import Case

Clock = Callable[[], float]

_ROUND_SECONDS = 0.025
_LEAST_CALLS = 4


@dataclass(frozen=True)
class Timing:
    subject_us: float
    reference_us: float
    relative_error: float

    @property
    def speedup(self) -> float:
        return self.reference_us / self.subject_us


def measure(case: Case, threads: int, rounds: int, clock: Clock) -> Timing:
    """The engines take turns, and each figure is the median of its rounds."""
    model, feeds = case.build()
    seconds: dict[str, list[float]] = {SUBJECT: [], REFERENCE: []}
    outputs: dict[str, Outputs] = {}
    for _ in range(rounds):
        for name, results in seconds.items():
            median, outputs[name] = _time_session(name, model, feeds, threads, clock)
            results.append(median)
    return Timing(
        subject_us=1e6 * statistics.median(seconds[SUBJECT]),
        reference_us=1e6 * statistics.median(seconds[REFERENCE]),
        relative_error=accuracy.worst_error(outputs[SUBJECT], outputs[REFERENCE]),
    )


def _time_session(
    name: str, model: bytes, feeds: Feeds, threads: int, clock: Clock
) -> tuple[float, Outputs]:
    """The session ends with this call, so that its threads cannot spin in another's time."""
    engine = importlib.import_module(name)
    options = engines.session_options(engine, threads)
    session = engine.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    outputs = session.run(None, feeds)
    seconds: list[float] = []
    deadline = time.perf_counter() + _ROUND_SECONDS
    while len(seconds) < _LEAST_CALLS or time.perf_counter() < deadline:
        start = clock()
        session.run(None, feeds)
        seconds.append(clock() - start)
    return statistics.median(seconds[len(seconds) // 4 :]), outputs
