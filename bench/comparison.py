"""The engines side by side on one model: trials in alternation, reduced to medians."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from bench import accuracy, cache, engines, flops, trial
from bench.catalogue import Model
from bench.engines import Outputs
from bench.trial import Trial


@dataclass(frozen=True)
class Score:
    """One engine's medians over the rounds, and its worst error in any of them."""

    latency_ms: float
    first_answer_ms: float
    peak_mb: float
    relative_error: float
    ceiling_share: float
    round_latencies_ms: list[float]


@dataclass(frozen=True)
class Comparison:
    """Each engine appears in either `scores` or `failures`."""

    model: str
    case: str
    threads: int
    gflop: float
    scores: dict[str, Score] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


def compare(
    model: Model, names: Sequence[str], ceilings: Mapping[int, float], rounds: int
) -> Iterator[Comparison]:
    """Yields a comparison of the engines in `names` for each thread count in `ceilings`."""
    path, case = model.fetch(), model.cases[0]
    feeds = case.feeds()
    # These two also bring the file into the system's cache before any engine is timed on it.
    work = flops.count(path, feeds)
    expected = engines.load(engines.REFERENCE)(path, 1)(feeds)

    for threads, ceiling in ceilings.items():
        cache.progress(f"{model.name}: measuring with threads={threads}")
        result = Comparison(model.name, str(case), threads, work / 1e9)
        trials: dict[str, list[Trial]] = {name: [] for name in names}
        for start in range(rounds):
            order = [name for name in _rotated(names, start) if name not in result.failures]
            for name, outcome in trial.run(order, path, feeds, threads).items():
                if isinstance(outcome, Trial):
                    trials[name].append(outcome)
                else:
                    cache.progress(f"{model.name}: {name} failed: {outcome}")
                    result.failures[name] = outcome
        for name in names:
            if name not in result.failures:
                result.scores[name] = _score(trials[name], expected, floor_seconds=work / ceiling)
        yield result


def alternation(names: Sequence[str], rounds: int) -> list[str]:
    """Each name once a round, starting one later each time, so that drift favours none."""
    return [name for start in range(rounds) for name in _rotated(names, start)]


def _rotated(names: Sequence[str], start: int) -> list[str]:
    return [names[(start + i) % len(names)] for i in range(len(names))]


def _score(trials: Sequence[Trial], expected: Outputs, floor_seconds: float) -> Score:
    latency_seconds = median(each.latency_seconds for each in trials)
    return Score(
        latency_ms=1e3 * latency_seconds,
        first_answer_ms=1e3 * median(each.first_answer_seconds for each in trials),
        peak_mb=median(each.peak_bytes for each in trials) / 1e6,
        relative_error=max(accuracy.worst_error(each.outputs, expected) for each in trials),
        ceiling_share=floor_seconds / latency_seconds,
        round_latencies_ms=[1e3 * each.latency_seconds for each in trials],
    )
