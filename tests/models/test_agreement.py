"""Whole models give onnxruntime's answers, and the same bits on any number of threads."""

from pathlib import Path
from types import ModuleType

import onnxruntime
import pytest

import ferrule
from bench import accuracy, cache, catalogue, engines, further, variety
from bench.catalogue import Model
from bench.engines import Outputs
from bench.sources import Export

TOLERANCE = 1e-4
MODELS = catalogue.MODELS + further.MODELS + variety.ARCHITECTURES


def parameter(model: Model) -> object:
    """Only the benchmark's ready-made models are light enough for every test run."""
    light = model in catalogue.MODELS and not isinstance(model.source, Export)
    return pytest.param(model, id=model.name, marks=[] if light else [pytest.mark.full])


def answers(
    engine: ModuleType, model: Model, path: Path, threads: int, *, optimise: bool = True
) -> list[Outputs]:
    """The outputs for each case, all from one session, which must follow the changing shapes."""
    options = engines.session_options(engine, threads, optimise=optimise)
    run = engines.open_session(engine, path, options)
    return [run(case.feeds()) for case in model.cases]


@pytest.fixture(scope="module", params=[parameter(m) for m in MODELS])
def model(request: pytest.FixtureRequest) -> Model:
    chosen: Model = request.param
    return chosen


@pytest.fixture(scope="module")
def path(model: Model) -> Path:
    try:
        return model.fetch()
    except cache.UnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def expected(model: Model, path: Path) -> list[Outputs]:
    return answers(onnxruntime, model, path, threads=1)


@pytest.mark.parametrize("optimise", [False, True], ids=["unoptimised", "optimised"])
def test_agrees_with_onnxruntime_on_any_thread_count(
    model: Model, path: Path, expected: list[Outputs], optimise: bool
) -> None:
    serial = answers(ferrule, model, path, threads=1, optimise=optimise)
    threaded = answers(ferrule, model, path, threads=2, optimise=optimise)

    for case, found, reference in zip(model.cases, serial, expected, strict=True):
        assert layout(found) == layout(reference), case
        assert accuracy.worst_error(found, reference) <= TOLERANCE, case
    for case, one, two in zip(model.cases, serial, threaded, strict=True):
        differing = [i for i, output in enumerate(one) if output.tobytes() != two[i].tobytes()]
        assert not differing, f"{case}: these outputs depend on the thread count"


def layout(outputs: Outputs) -> list[tuple[str, tuple[int, ...]]]:
    return [(output.dtype.name, output.shape) for output in outputs]
