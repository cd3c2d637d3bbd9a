"""Measures tree ensembles beside onnxruntime, and prints Markdown.

The models are trained on generated rows at first use, and kept in the cache.
"""

import argparse
import importlib
import itertools
import statistics
import sys
import time
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnx
from numpy.typing import NDArray

from bench import accuracy, cache, engines, machine, report
from bench.arguments import count
from bench.engines import REFERENCE, SUBJECT, Outputs
from bench.feeds import Feeds

_TRAINING_ROWS = 10_000
_UNSEEN_ROWS = 4_000
_BATCHES = (1_000, 1)
_THREADS = (1, 2)
_ROUND_SECONDS = 0.05
_MOST_ERROR = 1e-4

Rows = NDArray[Any]


@dataclass(frozen=True)
class Ensemble:
    library: Literal["sklearn", "xgboost", "lightgbm"]
    trees: int
    """Of a boosted classifier, those for all classes together."""
    depth: int | None
    classes: int = 0
    """Zero for a regressor."""
    features: int = 30
    missing_share: float = 0
    categorical_features: int = 0
    dtype: str = "float32"


ENSEMBLES = {
    "forest": Ensemble("sklearn", 100, 12, classes=2),
    "forest-regressor": Ensemble("sklearn", 100, 12),
    "forest-10-classes": Ensemble("sklearn", 100, 12, classes=10),
    "forest-500-features": Ensemble("sklearn", 100, 12, classes=2, features=500),
    "forest-doubles": Ensemble("sklearn", 100, 12, dtype="float64"),
    "forest-unpruned": Ensemble("sklearn", 100, None, classes=2),
    "xgboost": Ensemble("xgboost", 300, 6, classes=2),
    "xgboost-missing": Ensemble("xgboost", 300, 6, missing_share=0.1),
    "xgboost-10-classes": Ensemble("xgboost", 300, 6, classes=10),
    "lightgbm": Ensemble("lightgbm", 300, 6),
    "lightgbm-leafwise": Ensemble("lightgbm", 300, None, classes=2),
    "lightgbm-categories": Ensemble("lightgbm", 300, 6, categorical_features=5),
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.trees", description=__doc__)
    parser.add_argument(
        "--models",
        nargs="+",
        choices=ENSEMBLES,
        default=list(ENSEMBLES),
        metavar="NAME",
        help=f"some of {', '.join(ENSEMBLES)} (default: all)",
    )
    parser.add_argument(
        "--rounds",
        type=count,
        default=5,
        metavar="N",
        help="sessions for each engine, model and thread count (default: 5)",
    )
    arguments = parser.parse_args()
    print(f"{machine.processor()}; rounds: {arguments.rounds}. A `run`, in microseconds.")
    for threads in _THREADS:
        times_us = {name: _measure(name, threads, arguments.rounds) for name in arguments.models}
        print(f"\n### {threads} thread{'s' if threads > 1 else ''}\n\n{_table(times_us)}")
    return 0


def _draw(ensemble: Ensemble) -> tuple[Rows, Rows]:
    """Rows, first for training and then unseen, and targets from a small network with noise."""
    generator = np.random.default_rng(0)
    x = generator.normal(size=(_TRAINING_ROWS + _UNSEEN_ROWS, ensemble.features))
    hidden = np.tanh(x[:, :20] @ generator.normal(0, 0.4, (20, 16)))
    scores = hidden @ generator.normal(size=(16, max(ensemble.classes, 1)))
    scores += generator.normal(0, 0.5, scores.shape)
    for column in x.T[: ensemble.categorical_features]:
        column[:] = generator.permutation(24)[np.digitize(column, np.linspace(-2, 2, 23))]
    x[generator.random(x.shape) < ensemble.missing_share] = np.nan
    return x.astype(ensemble.dtype), scores.argmax(1) if ensemble.classes else scores[:, 0]


def _train(ensemble: Ensemble, x: Rows, y: Rows) -> bytes:
    """The library's own defaults and usual exporter, but with scores as a tensor."""
    kind = "Classifier" if ensemble.classes else "Regressor"
    if ensemble.library == "sklearn":
        forest = getattr(importlib.import_module("sklearn.ensemble"), f"RandomForest{kind}")(
            ensemble.trees, max_depth=ensemble.depth, max_features="sqrt", random_state=0
        )
        options = {"zipmap": False} if ensemble.classes else None
        model = importlib.import_module("skl2onnx").to_onnx(forest.fit(x, y), x, options=options)
        # For doubles the exporter declares a type that the operator does not give.
        model.graph.output[-1].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
        return bytes(model.SerializeToString())

    library = importlib.import_module(ensemble.library)
    rounds = ensemble.trees // (ensemble.classes if ensemble.classes > 2 else 1)
    settings = {"n_estimators": rounds, "max_depth": ensemble.depth, "n_jobs": 1}
    exporter = importlib.import_module("onnxmltools.convert")
    types = [("X", exporter.common.data_types.FloatTensorType([None, ensemble.features]))]
    if ensemble.library == "xgboost":
        booster = getattr(library, f"XGB{kind}")(**settings).fit(x, y)
        model = exporter.convert_xgboost(booster, initial_types=types)
    else:
        booster = getattr(library, f"LGBM{kind}")(**settings, num_leaves=64, verbose=-1)
        booster.fit(x, y, categorical_feature=list(range(ensemble.categorical_features)))
        model = exporter.convert_lightgbm(booster, initial_types=types, zipmap=False)
    return bytes(model.SerializeToString())


def prepare(name: str) -> tuple[Path, Rows]:
    """The model's file, and rows that it was not trained on."""
    x, y = _draw(ENSEMBLES[name])
    path = cache.root() / "trees" / f"{name}.onnx"
    if not path.exists():
        cache.progress(f"Training {name}")
        with cache.publishing(path) as draft, warnings.catch_warnings(action="ignore"):
            draft.write_bytes(_train(ENSEMBLES[name], x[:_TRAINING_ROWS], y[:_TRAINING_ROWS]))
    return path, x[_TRAINING_ROWS:]


def _measure(name: str, threads: int, rounds: int) -> dict[tuple[str, int], float]:
    """Microseconds by engine and batch size. The engines take turns; each gets its median round."""
    path, x = prepare(name)
    seconds: dict[tuple[str, int], list[float]] = {}
    outputs: dict[str, Outputs] = {}
    for engine in (SUBJECT, REFERENCE) * rounds:
        run = engines.load(engine)(path, threads)
        outputs[engine] = run({"X": x})
        for rows in _BATCHES:
            batches = [{"X": batch} for batch in np.split(x, len(x) // rows)]
            seconds.setdefault((engine, rows), []).append(_time_runs(run, batches))
        del run  # so that its threads cannot spin in the other engine's time
    # The scores only: the label of a tied vote hangs on rounding.
    error = accuracy.relative_error(outputs[SUBJECT][-1], outputs[REFERENCE][-1])
    if not error <= _MOST_ERROR:
        sys.exit(f"bench: the engines differ by {error:.1e} on {name}")
    return {key: 1e6 * statistics.median(each) for key, each in seconds.items()}


def _time_runs(run: engines.Run, batches: list[Feeds]) -> float:
    """Each run gets other rows, as in service: a processor learns a repeated row's branches."""
    samples: list[float] = []
    feeds = itertools.cycle(batches)
    deadline = time.perf_counter() + _ROUND_SECONDS
    while (start := time.perf_counter()) < deadline or len(samples) < 3:
        run(next(feeds))
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def _table(times_us: dict[str, dict[tuple[str, int], float]]) -> str:
    columns = [["Model", *times_us]]
    for rows in _BATCHES:
        ours, theirs = ([t[name, rows] for t in times_us.values()] for name in (SUBJECT, REFERENCE))
        columns += [
            [f"{rows:,} row{'s' if rows > 1 else ''}", *map(report.three_digits, ours)],
            [REFERENCE, *map(report.three_digits, theirs)],
            ["lead", *(f"{their / our:.2f}x" for our, their in zip(ours, theirs, strict=True))],
        ]
    return report.table(columns)


if __name__ == "__main__":
    sys.exit(main())
