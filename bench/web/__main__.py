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
import onnx

from bench import accuracy, cache, deployed, environments, machine, report
from bench.arguments import count
from bench.catalogue import MODELS, Model
from bench.engines import Outputs
from bench.feeds import Case, Feeds, Pages, Photos, Sentences

_SUBJECT, _PEER, _PEER_VERSION = "ferrule", "onnxruntime-web", "1.30.0"
_COSTS = {
    "dispatches": "Dispatches in a run",
    "latency_ms": "Latency, ms",
    "first_answer_ms": "From page load to the first answer, ms",
}

# For a software adapter, which takes many seconds over the usual sizes.
_SMALL_CASES: dict[str, Case] = {
    "resnet50": Photos(1, 96, 96),
    "mobilenetv2": Photos(1, 96, 96),
    "minilm": Sentences(1, 32),
    "ppocr_det": Pages(1, 128, 128),
}


@dataclass(frozen=True)
class Provider:
    peer_script: str  # the smallest of its builds that has the provider
    models: list[str]
    threads: list[int]
    most_error: float
    needs_fixed_shapes: bool = False  # the peer does, and so both engines get them


_PROVIDERS = {
    "wasm": Provider(
        "ort.wasm.bundle.min.mjs",
        ["mobilenetv2", "minilm", "silero_vad", "ppocr_rec"],
        [1, 2],
        1e-4,
    ),
    "webgpu": Provider("ort.webgpu.bundle.min.mjs", list(_SMALL_CASES), [1], 1e-3),
    # The peer lacks operators of the other models.
    "webgl": Provider(
        "ort.webgl.min.mjs", ["resnet50", "mobilenetv2"], [1], 1e-3, needs_fixed_shapes=True
    ),
}


@dataclass(frozen=True)
class Setup:
    """What is the same for both engines."""

    model: Model
    case: Case
    provider: str
    flags: dict[str, object]


@dataclass(frozen=True)
class Result:
    latency_ms: float
    first_answer_ms: float
    dispatches: int
    adapter: str  # empty for wasm
    outputs: Outputs


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.web", description=__doc__)
    models = {model.name: model for model in MODELS + deployed.MODELS}
    parser.add_argument("--provider", choices=_PROVIDERS, default="wasm")
    parser.add_argument("--models", nargs="+", choices=models, metavar="NAME")
    parser.add_argument("--threads", nargs="+", type=count, metavar="N")
    parser.add_argument("--rounds", type=count, default=3, metavar="N")
    parser.add_argument("--fixed", action="store_true", help="keep Ferrule from relaxed SIMD")
    parser.add_argument("--small", action="store_true", help="small inputs, for a software adapter")
    args = parser.parse_args()
    provider = _PROVIDERS[args.provider]
    names = args.models or provider.models
    cases = {name: models[name].cases[0] for name in names} | (_SMALL_CASES if args.small else {})

    scripts = {
        _SUBJECT: cache.REPOSITORY / "dist/ferrule.min.mjs",
        _PEER: environments.npm_package(_PEER, _PEER_VERSION) / "dist" / provider.peer_script,
    }
    print(f"{machine.processor()}; {_PEER} {_PEER_VERSION}; rounds: {args.rounds}.")
    for threads in args.threads or provider.threads:
        flags = {"numThreads": threads, "simd": "fixed" if args.fixed else True}
        setups = [Setup(models[name], cases[name], args.provider, flags) for name in names]
        rows = [_compare(setup, scripts, args.rounds) for setup in setups]
        adapter = rows[0][_SUBJECT][0].adapter
        heading = f"{args.provider} on {adapter}, " if adapter else ""
        print(f"\n### {heading}{threads} thread{'s' if threads > 1 else ''}")
        for cost, title in _COSTS.items():
            if adapter or cost != "dispatches":
                print(f"\n{title}:\n\n{_table(names, rows, cost)}", flush=True)
    return 0


def _compare(setup: Setup, scripts: dict[str, Path], rounds: int) -> dict[str, list[Result]]:
    """The engines take turns, each in a browser of its own."""
    cache.progress(f"{setup.model.name}: {setup.case}; {setup.flags}")
    results: dict[str, list[Result]] = {name: [] for name in scripts}
    for index in range(rounds):
        for name in sorted(scripts, reverse=index % 2 == 1):
            results[name].append(_trial(setup, scripts[name]))
        error = accuracy.worst_error(results[_SUBJECT][-1].outputs, results[_PEER][-1].outputs)
        # Once one quantised value rounds the other way, the engines drift apart.
        if setup.model in MODELS and not error <= _PROVIDERS[setup.provider].most_error:
            sys.exit(f"bench: the engines differ by {error:.1e} on {setup.model.name}")
    return results


def _fix_shapes(path: Path, feeds: Feeds, folder: Path) -> Path:
    model = onnx.load(path)
    for port in model.graph.input:
        for dim, size in zip(port.type.tensor_type.shape.dim, feeds[port.name].shape, strict=True):
            dim.dim_value = size
    onnx.save(model, folder / path.name)
    return folder / path.name


def _trial(setup: Setup, script: Path) -> Result:
    here, path, feeds = Path(__file__).parent, setup.model.fetch(), setup.case.feeds()
    with tempfile.TemporaryDirectory() as scratch:
        for name, array in feeds.items():
            array.tofile(Path(scratch, name))
        if _PROVIDERS[setup.provider].needs_fixed_shapes:
            path = _fix_shapes(path, feeds, Path(scratch))
        folders = {"/feeds/": scratch, "/models/": path.parent, "/dist/": script.parent, "/": here}
        trial = {
            "mounts": {start: str(folder) for start, folder in folders.items()},
            "script": f"/dist/{script.name}",
            "model": f"/models/{path.name}",
            "feeds": [
                {"name": name, "type": array.dtype.name, "dims": array.shape}
                for name, array in feeds.items()
            ],
            "provider": setup.provider,
            "flags": setup.flags,
        }
        reply = json.loads(subprocess.check_output(["node", here / "trial.js", json.dumps(trial)]))
    outputs = [np.frombuffer(base64.b64decode(each), np.float32) for each in reply["outputs"]]
    return Result(
        reply["latencyMs"], reply["firstAnswerMs"], reply["dispatches"], reply["adapter"], outputs
    )


def _table(names: list[str], rows: list[dict[str, list[Result]]], cost: str) -> str:
    ours, theirs = (
        [statistics.median(getattr(result, cost) for result in row[engine]) for row in rows]
        for engine in (_SUBJECT, _PEER)
    )
    ratios = [peer / own for peer, own in zip(theirs, ours, strict=True)]
    show = "{:.0f}".format if cost == "dispatches" else report.three_digits
    return report.table(
        [
            ["Model", *names, "geometric mean"],
            report.column(_SUBJECT, ours, show),
            report.column(_PEER, theirs, show),
            report.column(f"vs {_PEER}", ratios, "{:.2f}x".format),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
