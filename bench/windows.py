"""Times the Windows build under Wine beside the Linux build, and prints Markdown."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from bench import accuracy, cache, machine, report
from bench.arguments import count
from bench.catalogue import MODELS, Model

_ROOT = cache.REPOSITORY
_COMMANDS = {
    "Linux": [_ROOT / "build/release/ferrule"],
    "Wine": [_ROOT / "tools/wine", _ROOT / "build/windows/ferrule.exe"],
}
_SECONDS = 1
_MOST_ERROR = 1e-5


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.windows", description=__doc__)
    models = {model.name: model for model in MODELS}
    parser.add_argument(
        "--models", nargs="+", choices=models, default=["mobilenetv2"], metavar="NAME"
    )
    parser.add_argument("--threads", nargs="+", type=count, default=[1, 2], metavar="N")
    parser.add_argument("--rounds", type=count, default=5, metavar="N")
    args = parser.parse_args()

    print(f"{machine.processor()}; rounds: {args.rounds}. Latency, ms:\n")
    trials = [(name, threads) for name in args.models for threads in args.threads]
    rows = [_compare(models[name], threads, args.rounds) for name, threads in trials]
    columns = [
        ["Model", *(name for name, _ in trials)],
        ["Threads", *(str(threads) for _, threads in trials)],
        *([system, *(report.three_digits(row[system]) for row in rows)] for system in _COMMANDS),
        ["Wine adds", *(f"{row['Wine'] / row['Linux'] - 1:+.0%}" for row in rows)],
    ]
    print(report.table(columns))
    return 0


def _compare(model: Model, threads: int, rounds: int) -> dict[str, float]:
    """Each one's best round, since a shared machine drifts by more than they differ."""
    cache.progress(f"{model.name}: threads={threads}")
    with tempfile.TemporaryDirectory() as scratch:
        job = [str(model.fetch()), f"--threads={threads}"]
        for index, (name, array) in enumerate(model.cases[0].feeds().items()):
            np.save(Path(scratch, f"{index}.npy"), array)
            job.append(f"{name}={index}.npy")

        def run(system: str, *words: str) -> bytes:
            return subprocess.check_output([*_COMMANDS[system], *words, *job], cwd=scratch)

        outputs = {}
        for system in _COMMANDS:
            run(system, "run", f"--output-dir={system}")
            outputs[system] = [np.load(path) for path in sorted(Path(scratch, system).iterdir())]
        error = accuracy.worst_error(outputs["Wine"], outputs["Linux"])
        if not error <= _MOST_ERROR:
            sys.exit(f"bench: the builds differ by {error:.1e} on {model.name}")

        latencies: dict[str, list[float]] = {system: [] for system in _COMMANDS}
        for index in range(rounds):
            for system in sorted(latencies, reverse=index % 2 == 1):
                result = json.loads(run(system, "bench", "--json", f"--seconds={_SECONDS}"))
                latencies[system].append(result["latency_ms"]["p50"])
    return {system: min(each) for system, each in latencies.items()}


if __name__ == "__main__":
    sys.exit(main())
