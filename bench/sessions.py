"""Measures what a session itself costs and gains, beside onnxruntime, and prints Markdown.

The cost is that of a call from Python. The gain is that of running two branches at once.
"""

import argparse
import importlib
import statistics
import sys
import time
from dataclasses import dataclass

import numpy as np
import onnx

from bench import accuracy, engines, machine, report
from bench.arguments import count
from bench.engines import REFERENCE, SUBJECT, Outputs
from bench.feeds import Feeds

_ROUND_SECONDS = 0.15
_BRANCH_LENGTH = 16
_WIDTH = 256
_MOST_ERROR = 1e-4


@dataclass(frozen=True)
class Workload:
    name: str
    model: bytes
    feeds: Feeds
    is_parallel: bool = False
    calls_per_sample: int = 1
    """More than one where reading the clock would be a large part of a call."""


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.sessions", description=__doc__)
    parser.add_argument(
        "--rounds",
        type=count,
        default=7,
        metavar="N",
        help="sessions for each engine and row (default: 7)",
    )
    rounds = parser.parse_args().rounds
    branches = _two_branches()
    sequential = Workload("two branches, ORT_SEQUENTIAL", *branches)
    parallel = Workload("two branches, ORT_PARALLEL", *branches, is_parallel=True)
    workloads = [Workload("one node", *_one_node(), calls_per_sample=200), sequential, parallel]
    times_us = _measure(workloads, rounds)

    print(f"{machine.processor()}; rounds: {rounds}. A `run` from Python, in microseconds:\n")
    print(_table(workloads, times_us), end="\n\n")
    gains = (
        f"{name} {times_us[name, sequential.name] / times_us[name, parallel.name]:.2f}x"
        for name in (SUBJECT, REFERENCE)
    )
    print(f"The gain from ORT_PARALLEL, with one thread for each branch: {', '.join(gains)}.")
    return 0


def _parse(graph: str) -> onnx.ModelProto:
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}')


def _one_node() -> tuple[bytes, Feeds]:
    model = _parse("g (float[1, 4] x) => (float[1, 4] y) { y = Relu(x) }")
    return model.SerializeToString(), {"x": np.array([[1, -2, 3, -4]], np.float32)}


def _two_branches() -> tuple[bytes, Feeds]:
    """Two chains of layers that share only their input, joined by an Add."""
    generator = np.random.default_rng(0)
    nodes, weights = [], []
    for branch in "ab":
        value = "x"
        for layer in range(_BRANCH_LENGTH):
            name = f"{branch}{layer}"
            nodes.append(f"{name}_sum = MatMul({value}, {name}_w)  {name} = Relu({name}_sum)")
            matrix = generator.normal(0, (2 / _WIDTH) ** 0.5, (_WIDTH, _WIDTH))
            weights.append(onnx.numpy_helper.from_array(matrix.astype(np.float32), f"{name}_w"))
            value = name
    nodes.append(f"y = Add(a{_BRANCH_LENGTH - 1}, b{_BRANCH_LENGTH - 1})")
    tensor = f"float[{_WIDTH}, {_WIDTH}]"
    model = _parse(f"g ({tensor} x) => ({tensor} y) {{ {' '.join(nodes)} }}")
    model.graph.initializer.extend(weights)
    return model.SerializeToString(), {"x": generator.random((_WIDTH, _WIDTH), np.float32)}


def _measure(workloads: list[Workload], rounds: int) -> dict[tuple[str, str], float]:
    """Microseconds by engine and workload. All take turns, and each is the median of its rounds."""
    seconds: dict[tuple[str, str], list[float]] = {}
    for workload in workloads * rounds:
        outputs: dict[str, Outputs] = {}
        for name in SUBJECT, REFERENCE:
            median, outputs[name] = _time_session(name, workload)
            seconds.setdefault((name, workload.name), []).append(median)
        error = accuracy.worst_error(outputs[SUBJECT], outputs[REFERENCE])
        if not error <= _MOST_ERROR:
            sys.exit(f"bench: the engines differ by {error:.1e} on {workload.name}")
    return {key: 1e6 * statistics.median(each) for key, each in seconds.items()}


def _time_session(name: str, workload: Workload) -> tuple[float, Outputs]:
    """The session ends with this call, so that its threads cannot spin in another's time."""
    engine = importlib.import_module(name)
    options = engines.session_options(engine, threads=1)
    if workload.is_parallel:
        options.execution_mode = engine.ExecutionMode.ORT_PARALLEL
        options.inter_op_num_threads = 2
    session = engine.InferenceSession(workload.model, options, providers=["CPUExecutionProvider"])
    run, feeds = session.run, workload.feeds
    outputs = run(None, feeds)
    samples: list[float] = []
    deadline = time.perf_counter() + _ROUND_SECONDS
    while (start := time.perf_counter()) < deadline or not samples:
        for _ in range(workload.calls_per_sample):
            run(None, feeds)
        samples.append((time.perf_counter() - start) / workload.calls_per_sample)
    return statistics.median(samples), outputs


def _table(workloads: list[Workload], times_us: dict[tuple[str, str], float]) -> str:
    rows = [workload.name for workload in workloads]
    columns = [["Graph", *rows]]
    for name in SUBJECT, REFERENCE:
        columns.append([name, *(report.three_digits(times_us[name, row]) for row in rows)])
    ratios = (times_us[REFERENCE, row] / times_us[SUBJECT, row] for row in rows)
    return report.table([*columns, [f"vs {REFERENCE}", *(f"{ratio:.2f}x" for ratio in ratios)]])


if __name__ == "__main__":
    sys.exit(main())
