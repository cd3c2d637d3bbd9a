"""Measures the Node.js addon beside the C library and onnxruntime-node, and prints Markdown."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from bench import accuracy, cache, environments, machine, report
from bench.arguments import count
from bench.catalogue import MODELS, Model
from bench.engines import Outputs

_LIBRARY, _ADDON, _PEER, _PEER_VERSION = "C library", "addon", "onnxruntime-node", "1.30.0"
_DEFAULT_MODELS = ["mobilenetv2", "minilm", "silero_vad", "ppocr_rec"]
_SECONDS = 0.5
_MOST_ERROR = 1e-4


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.node", description=__doc__)
    models = {model.name: model for model in MODELS}
    parser.add_argument(
        "--models", nargs="+", choices=models, default=_DEFAULT_MODELS, metavar="NAME"
    )
    parser.add_argument("--threads", nargs="+", type=count, default=[1, 2], metavar="N")
    parser.add_argument("--rounds", type=count, default=5, metavar="N")
    args = parser.parse_args()

    packages = {_ADDON: cache.REPOSITORY, _PEER: environments.npm_package(_PEER, _PEER_VERSION)}
    print(f"{machine.processor()}; {_PEER} {_PEER_VERSION}; rounds: {args.rounds}.")
    for threads in args.threads:
        rows = [_compare(models[name], packages, threads, args.rounds) for name in args.models]
        print(f"\nLatency on {threads} thread{'s' if threads > 1 else ''}, ms:\n")
        print(_table(args.models, rows), flush=True)
    return 0


def _compare(
    model: Model, packages: dict[str, Path], threads: int, rounds: int
) -> dict[str, float]:
    """Each one's best round, since a shared machine drifts by more than they differ."""
    cache.progress(f"{model.name}: threads={threads}")
    latencies: dict[str, list[float]] = {name: [] for name in (_LIBRARY, *packages)}
    outputs: dict[str, Outputs] = {}
    for index in range(rounds):
        for name in sorted(latencies, reverse=index % 2 == 1):
            with tempfile.TemporaryDirectory() as scratch:
                if name == _LIBRARY:
                    latency = _time_library(model, threads, Path(scratch))
                else:
                    latency, outputs[name] = _time_package(
                        packages[name], model, threads, Path(scratch)
                    )
            latencies[name].append(latency)
    error = accuracy.worst_error(outputs[_ADDON], outputs[_PEER])
    if not error <= _MOST_ERROR:
        sys.exit(f"bench: the engines differ by {error:.1e} on {model.name}")
    return {name: min(each) for name, each in latencies.items()}


def _time_library(model: Model, threads: int, scratch: Path) -> float:
    command = [str(cache.REPOSITORY / "build/release/ferrule"), "bench", str(model.fetch())]
    command += ["--json", f"--threads={threads}", f"--seconds={_SECONDS}"]
    for name, array in model.cases[0].feeds().items():
        np.save(scratch / f"{name}.npy", array)
        command.append(f"{name}={scratch / name}.npy")
    return float(json.loads(subprocess.check_output(command))["latency_ms"]["p50"])


def _time_package(
    package: Path, model: Model, threads: int, scratch: Path
) -> tuple[float, Outputs]:
    feeds = model.cases[0].feeds()
    for name, array in feeds.items():
        array.tofile(scratch / name)
    trial = {
        "runtime": str(package),
        "model": str(model.fetch()),
        "feeds": {name: [array.dtype.name, array.shape] for name, array in feeds.items()},
        "threads": threads,
        "seconds": _SECONDS,
    }
    script = Path(__file__).with_name("trial.js")
    latency = subprocess.check_output(["node", script, json.dumps(trial)], cwd=scratch)
    outputs = [np.fromfile(path, np.float32) for path in sorted(scratch.glob("*.output"))]
    return float(latency), outputs


def _table(names: list[str], rows: list[dict[str, float]]) -> str:
    columns = [["Model", *names]]
    columns += [[name, *(report.three_digits(row[name]) for row in rows)] for name in rows[0]]
    added = ((row[_ADDON] - row[_LIBRARY], row[_ADDON] / row[_LIBRARY] - 1) for row in rows)
    columns.append(["addon adds", *(f"{ms * 1000:+.0f} µs, {share:+.0%}" for ms, share in added)])
    columns.append([f"vs {_PEER}", *(f"{row[_PEER] / row[_ADDON]:.2f}x" for row in rows)])
    return report.table(columns)


if __name__ == "__main__":
    sys.exit(main())
