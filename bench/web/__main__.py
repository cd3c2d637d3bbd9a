"""Measures the WebAssembly build beside onnxruntime-web in Chromium, and prints Markdown."""

import argparse
import base64
import json
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench import accuracy, cache, environments, machine, report
from bench.arguments import count
from bench.catalogue import MODELS, Model
from bench.engines import Outputs

_SUBJECT, _PEER, _PEER_VERSION = "ferrule", "onnxruntime-web", "1.30.0"
_DEFAULT_MODELS = ["mobilenetv2", "minilm", "silero_vad", "ppocr_rec"]
_MOST_ERROR = 1e-4
_COSTS = {"latency_ms": "Latency, ms", "first_answer_ms": "From page load to the first answer, ms"}


@dataclass(frozen=True)
class Result:
    latency_ms: float
    first_answer_ms: float
    outputs: Outputs


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.web", description=__doc__)
    models = {model.name: model for model in MODELS}
    parser.add_argument(
        "--models", nargs="+", choices=models, default=_DEFAULT_MODELS, metavar="NAME"
    )
    parser.add_argument("--threads", nargs="+", type=count, default=[1, 2], metavar="N")
    parser.add_argument("--rounds", type=count, default=3, metavar="N")
    parser.add_argument("--fixed", action="store_true", help="keep Ferrule from relaxed SIMD")
    args = parser.parse_args()

    scripts = {
        _SUBJECT: cache.REPOSITORY / "dist/ferrule.min.mjs",
        # Its smallest build, which has the wasm provider alone.
        _PEER: environments.npm_package(_PEER, _PEER_VERSION) / "dist/ort.wasm.bundle.min.mjs",
    }
    print(f"{machine.processor()}; {_PEER} {_PEER_VERSION}; rounds: {args.rounds}.")
    for threads in args.threads:
        flags = {"numThreads": threads, "simd": "fixed" if args.fixed else True}
        rows = [_compare(models[name], scripts, flags, args.rounds) for name in args.models]
        print(f"\n### {threads} thread{'s' if threads > 1 else ''}")
        for cost, title in _COSTS.items():
            print(f"\n{title}:\n\n{_table(args.models, rows, cost)}", flush=True)
    return 0


def _compare(
    model: Model, scripts: dict[str, Path], flags: dict[str, object], rounds: int
) -> dict[str, list[Result]]:
    """The engines take turns, each in a browser of its own."""
    cache.progress(f"{model.name}: {flags}")
    results: dict[str, list[Result]] = {name: [] for name in scripts}
    for index in range(rounds):
        for name in sorted(scripts, reverse=index % 2 == 1):
            results[name].append(_trial(model, scripts[name], flags))
        error = accuracy.worst_error(results[_SUBJECT][-1].outputs, results[_PEER][-1].outputs)
        if not error <= _MOST_ERROR:
            sys.exit(f"bench: the engines differ by {error:.1e} on {model.name}")
    return results


def _trial(model: Model, script: Path, flags: dict[str, object]) -> Result:
    here, path, feeds = Path(__file__).parent, model.fetch(), model.cases[0].feeds()
    with tempfile.TemporaryDirectory() as scratch:
        for name, array in feeds.items():
            array.tofile(Path(scratch, name))
        folders = {"/feeds/": scratch, "/models/": path.parent, "/dist/": script.parent, "/": here}
        trial = {
            "mounts": {start: str(folder) for start, folder in folders.items()},
            "script": f"/dist/{script.name}",
            "model": f"/models/{path.name}",
            "feeds": [
                {"name": name, "type": array.dtype.name, "dims": array.shape}
                for name, array in feeds.items()
            ],
            "flags": flags,
        }
        reply = json.loads(subprocess.check_output(["node", here / "trial.js", json.dumps(trial)]))
    outputs = [np.frombuffer(base64.b64decode(each), np.float32) for each in reply["outputs"]]
    return Result(reply["latencyMs"], reply["firstAnswerMs"], outputs)


def _table(names: list[str], rows: list[dict[str, list[Result]]], cost: str) -> str:
    ours, theirs = (
        [statistics.median(getattr(result, cost) for result in row[engine]) for row in rows]
        for engine in (_SUBJECT, _PEER)
    )
    ratios = [peer / own for peer, own in zip(theirs, ours, strict=True)]
    return report.table(
        [
            ["Model", *names, "geometric mean"],
            report.column(_SUBJECT, ours, report.three_digits),
            report.column(_PEER, theirs, report.three_digits),
            report.column(f"vs {_PEER}", ratios, "{:.2f}x".format),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
