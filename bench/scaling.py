"""Measures how Ferrule's costs grow with the size of a model and of its input, and prints Markdown.

Times are CPU time on one thread, so other work on the machine matters little.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import ferrule
from bench import catalogue, engines, machine, report, trial
from bench.arguments import count
from bench.feeds import Feeds, Photos, Sentences
from bench.large_graphs import GRAPHS, write_heavy_model

_MB = 1e6
_INPUTS = [
    ("resnet50", "batch 1, 10", Photos(1, 224, 224), Photos(10, 224, 224)),
    ("minilm", "batch 1, 10", Sentences(1, 128), Sentences(10, 128)),
    ("minilm", "length 50, 500", Sentences(1, 50), Sentences(1, 500)),
]


@dataclass(frozen=True)
class Cost:
    load_seconds: float
    run_seconds: float
    """Of the first run, which binds the shapes and plans the memory."""
    load_bytes: int
    run_bytes: int
    """The peak during the run, less the level before it."""


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.scaling", description=__doc__)
    parts = ["graphs", "weights", "inputs"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--graphs", nargs="+", choices=list(GRAPHS), default=list(GRAPHS))
    parser.add_argument(
        "--nodes", type=count, default=100_000, help="in the larger graphs (default: 100000)"
    )
    parser.add_argument(
        "--megabytes", type=count, default=3000, help="of the larger weights (default: 3000)"
    )
    arguments = parser.parse_args()
    print(f"{machine.processor()}. Each cell has a size, then ten times that size.")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        if "graphs" in arguments.parts:
            rows = {name: _pair(GRAPHS[name], path, arguments.nodes) for name in arguments.graphs}
            _print_table(f"Nodes: {arguments.nodes // 10}, {arguments.nodes}", rows.items())
        if "weights" in arguments.parts:
            size = arguments.megabytes
            pair = _pair(write_heavy_model, path, size)
            _print_table("External data", [(f"{size // 10} MB, {size} MB", pair)])
    if "inputs" in arguments.parts:
        files = {model.name: model.fetch for model in catalogue.MODELS}
        _print_table(
            "Input",
            (
                (f"{name}, {label}", [measure(files[name](), case.feeds()) for case in cases])
                for name, label, *cases in _INPUTS
            ),
        )
    return 0


def _pair(write: Callable[[Path, int], Feeds], path: Path, size: int) -> list[Cost]:
    return [measure(path, write(path, each)) for each in (size // 10, size)]


def measure(path: Path, feeds: Feeds) -> Cost:
    """In a fresh process, whose memory starts at a known level."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_measure_here, path, feeds).result()


def _measure_here(path: Path, feeds: Feeds) -> Cost:
    options = engines.session_options(ferrule, threads=1)
    before_load = trial.restart_peak_bytes()
    start = time.thread_time()
    session = ferrule.InferenceSession(path, options)
    load_seconds = time.thread_time() - start
    load_bytes = trial.peak_bytes() - before_load

    before_run = trial.restart_peak_bytes()
    start = time.thread_time()
    outputs = session.run(None, feeds)
    run_seconds = time.thread_time() - start
    run_bytes = trial.peak_bytes() - before_run
    if not all(np.isfinite(output).all() for output in outputs):
        raise ValueError(f"{path} gave a result that is not finite")
    return Cost(load_seconds, run_seconds, load_bytes, run_bytes)


def _print_table(heading: str, rows: Iterable[tuple[str, list[Cost]]]) -> None:
    names, pairs = zip(*rows, strict=True)
    figures: dict[str, Callable[[Cost], float]] = {
        "Load, ms": lambda cost: 1000 * cost.load_seconds,
        "Load, MB": lambda cost: cost.load_bytes / _MB,
        "First run, ms": lambda cost: 1000 * cost.run_seconds,
        "First run, MB": lambda cost: cost.run_bytes / _MB,
    }
    columns = [
        [title, *(", ".join(f"{figure(cost):.0f}" for cost in pair) for pair in pairs)]
        for title, figure in figures.items()
    ]
    print("\n" + report.table([[heading, *names], *columns]), flush=True)


if __name__ == "__main__":
    sys.exit(main())
