"""The WebAssembly modules give the native library's answers, with its 32-bit sizes too."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from bridge import ROOT, WasmSession
from harness import REFUSALS, assert_matches, node_model, session

import ferrule
from bench import accuracy, cache, catalogue, engines

LIGHT_MODELS = [m for m in catalogue.MODELS if m.name in {"minilm", "ppocr_rec", "silero_vad"}]


@pytest.mark.parametrize("model", LIGHT_MODELS, ids=lambda model: model.name)
def test_models_agree_on_any_thread_count(bridge, model):
    try:
        path = model.fetch()
    except cache.UnavailableError as error:
        pytest.skip(str(error))
    native = ferrule.InferenceSession(path)
    one, three = (WasmSession(bridge, path, engines.session_options(ferrule, n)) for n in (1, 3))
    for case in model.cases[:2]:
        feeds = case.feeds()
        found = one.run(None, feeds)
        assert accuracy.worst_error(found, native.run(None, feeds)) <= 1e-4
        assert accuracy.worst_error(three.run(None, feeds), found) == 0


X = np.arange(12, dtype=np.float32).reshape(3, 4)
BIG = np.array([2**32 + 1])
IMAGE = X.reshape(1, 1, 3, 4)


@pytest.mark.parametrize(
    ("op", "inputs", "attrs"),
    [
        ("Slice", [X, np.array([0]), BIG], {}),
        ("Slice", [X, np.array([0]), np.array([3]), np.array([0]), BIG], {}),
        ("Trilu", [X, BIG[0]], {}),
        ("OneHot", [BIG, np.array(3), X[0, :2]], {}),
    ],
)
def test_numbers_beyond_32_bits_keep_their_meaning(bridge, op, inputs, attrs):
    model, feeds = node_model(op, inputs, attrs)
    found = WasmSession(bridge, model.SerializeToString()).run(None, feeds)
    assert_matches(found, session(model).run(None, feeds), 0, 0)


@pytest.mark.parametrize(
    ("op", "inputs", "attrs"),
    [
        ("ConstantOfShape", [BIG], {}),
        ("ConstantOfShape", [np.array([2**16, 2**16])], {}),
        ("Expand", [X, np.array([2**28, 1, 1])], {}),
        ("Gather", [X, BIG], {}),
        ("Pad", [X, np.array([0, 0, 0, 2**32])], {}),
        ("Range", [np.array(0), BIG[0], np.array(1)], {}),
        ("Tile", [X, np.array([1, 2**32 + 1])], {}),
        ("TopK", [X, BIG], {}),
        ("MaxPool", [IMAGE], {"kernel_shape": [1, 2**32 + 1]}),
    ],
)
def test_sizes_beyond_32_bits_are_refused(bridge, op, inputs, attrs):
    model, feeds = node_model(op, inputs, attrs, outputs=2 if op == "TopK" else 1)
    with pytest.raises(REFUSALS, match="tested"):
        WasmSession(bridge, model.SerializeToString()).run(None, feeds)


@pytest.mark.full
def test_the_operators_tests_pass(bridge, variant):
    folders = os.pathsep.join([os.environ["PYTHONPATH"], str(Path(__file__).parent)])
    tests = ["tests/ops", "tests/optimizer", "tests/models/test_agreement.py", "-m", "not full"]
    # A module cannot tell which blocks onnxruntime would use on the processor beneath it. It
    # refuses shapes that 32 bits cannot span, even empty ones.
    tests += ["-k", "not an_ambiguous_file and not vast_empty"]
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "on_wasm", *tests],
        cwd=ROOT,
        env={**os.environ, "PYTHONPATH": folders, "FERRULE_WASM": variant},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout[-8000:]
