"""Measures the Node.js addon beside the C library and onnxruntime-node, and prints Markdown."""

import argparse
import json
import statistics
import sys
import tempfile
from collections.abc import Callable
from operator import itemgetter
from pathlib import Path

import numpy as np

from bench import accuracy, cache, environments, machine, report
from bench.arguments import count
from bench.catalogue import MODELS, Model
from bench.engines import Outputs
from bench.node import turns

_LIBRARY, _ADDON, _PEER, _PEER_VERSION = "C library", "addon", "onnxruntime-node", "1.30.0"
_DEFAULT_MODELS = ["mobilenetv2", "minilm", "silero_vad", "ppocr_rec"]
_SECONDS = 4.5  # by the clock, of which each of the three gets a third
_WARM_UP_RUNS = 50  # until the garbage collector has begun to free the outputs
_MOST_ERROR = 1e-4

_Round = dict[str, float]  # each engine's median latency in milliseconds


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.node", description=__doc__)
    models = {model.name: model for model in MODELS}
    parser.add_argument(
        "--models", nargs="+", choices=models, default=_DEFAULT_MODELS, metavar="NAME"
    )
    parser.add_argument("--threads", nargs="+", type=count, default=[1, 2], metavar="N")
    parser.add_argument("--rounds", type=count, default=15, metavar="N")
    args = parser.parse_args()

    packages = {_ADDON: cache.REPOSITORY, _PEER: environments.npm_package(_PEER, _PEER_VERSION)}
    print(f"{machine.processor()}; {_PEER} {_PEER_VERSION}; rounds: {args.rounds}.")
    for threads in args.threads:
        rows = [_compare(models[name], packages, threads, args.rounds) for name in args.models]
        print(f"\nLatency on {threads} thread{'s' if threads > 1 else ''}, ms:\n")
        print(_table(args.models, rows), flush=True)
    return 0


def _compare(model: Model, packages: dict[str, Path], threads: int, rounds: int) -> list[_Round]:
    cache.progress(f"{model.name}: threads={threads}")
    with tempfile.TemporaryDirectory() as scratch:
        folders = {name: Path(scratch, name) for name in (_LIBRARY, *packages)}
        for folder in folders.values():
            folder.mkdir()
        commands = {_LIBRARY: _library_command(model, threads, folders[_LIBRARY])}
        for name, package in packages.items():
            commands[name] = _package_command(package, model, threads, folders[name])
        reports = [turns.share_machine(commands) for _ in range(rounds)]
        error = accuracy.worst_error(_outputs_in(folders[_ADDON]), _outputs_in(folders[_PEER]))
    if not error <= _MOST_ERROR:
        sys.exit(f"bench: the engines differ by {error:.1e} on {model.name}")
    return [
        {name: json.loads(text)["latency_ms"]["p50"] for name, text in each.items()}
        for each in reports
    ]


def _library_command(model: Model, threads: int, folder: Path) -> list[str]:
    command = [str(cache.REPOSITORY / "build/release/ferrule"), "bench", str(model.fetch())]
    command += ["--json", f"--threads={threads}", f"--seconds={_SECONDS}"]
    command.append(f"--warmup={_WARM_UP_RUNS}")
    for name, array in model.cases[0].feeds().items():
        np.save(folder / f"{name}.npy", array)
        command.append(f"{name}={folder / name}.npy")
    return command


def _package_command(package: Path, model: Model, threads: int, folder: Path) -> list[str]:
    feeds = model.cases[0].feeds()
    for name, array in feeds.items():
        array.tofile(folder / name)
    trial = {
        "runtime": str(package),
        "model": str(model.fetch()),
        "folder": str(folder),
        "feeds": {name: [array.dtype.name, array.shape] for name, array in feeds.items()},
        "threads": threads,
        "warmUpRuns": _WARM_UP_RUNS,
        "seconds": _SECONDS,
    }
    return ["node", str(Path(__file__).with_name("trial.js")), json.dumps(trial)]


def _outputs_in(folder: Path) -> Outputs:
    return [np.fromfile(path, np.float32) for path in sorted(folder.glob("*.output"))]


def _table(names: list[str], rows: list[list[_Round]]) -> str:
    """Engines are compared within a round, where they met the same machine."""

    def medians(figure: Callable[[_Round], float]) -> list[float]:
        return [statistics.median(map(figure, rounds)) for rounds in rows]

    columns = [["Model", *names]]
    for name in (_LIBRARY, _ADDON, _PEER):
        columns.append([name, *map(report.three_digits, medians(itemgetter(name)))])
    added_ms = medians(lambda ms: ms[_ADDON] - ms[_LIBRARY])
    shares = medians(lambda ms: ms[_ADDON] / ms[_LIBRARY] - 1)
    added = zip(added_ms, shares, strict=True)
    columns.append(["addon adds", *(f"{ms * 1000:+.0f} µs, {share:+.1%}" for ms, share in added)])
    leads = medians(lambda ms: ms[_PEER] / ms[_ADDON])
    columns.append([f"vs {_PEER}", *(f"{lead:.2f}x" for lead in leads)])
    return report.table(columns)


if __name__ == "__main__":
    sys.exit(main())
