"""Whole models give the same answers once saved, in Ferrule and in onnxruntime."""

import onnx
import onnxruntime
import pytest

import ferrule
from bench import accuracy, cache, catalogue, engines, further

TOLERANCE = 1e-4
QUICK = {"silero_vad"}


def parameter(model):
    return pytest.param(
        model, id=model.name, marks=[] if model.name in QUICK else [pytest.mark.full]
    )


def answer(engine, model, path, level="ORT_ENABLE_ALL", saved=""):
    options = engines.session_options(engine, 1, optimise=True)
    options.graph_optimization_level = getattr(engine.GraphOptimizationLevel, level)
    options.optimized_model_filepath = str(saved)
    return engines.open_session(engine, path, options)(model.cases[0].feeds())


@pytest.mark.parametrize("level", ["ORT_DISABLE_ALL", "ORT_ENABLE_BASIC", "ORT_ENABLE_ALL"])
@pytest.mark.parametrize("model", [parameter(m) for m in catalogue.MODELS + further.MODELS])
def test_saved_model_agrees(model, level, tmp_path):
    try:
        path = model.fetch()
    except cache.UnavailableError as error:
        pytest.skip(str(error))
    expected = answer(onnxruntime, model, path)
    for saved in tmp_path / "saved.onnx", tmp_path / "saved.ort":
        assert (
            accuracy.worst_error(answer(ferrule, model, path, level, saved), expected) <= TOLERANCE
        )
        for engine in ferrule, onnxruntime:
            assert accuracy.worst_error(answer(engine, model, saved), expected) <= TOLERANCE
        if saved.suffix == ".onnx" and is_valid(path):
            onnx.checker.check_model(saved)
        saved.unlink()


def is_valid(path):
    try:
        onnx.checker.check_model(path)
    except onnx.checker.ValidationError:
        return False
    return True
