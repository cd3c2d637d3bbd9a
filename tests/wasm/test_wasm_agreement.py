"""The WebAssembly modules give the native library's answers, with its 32-bit sizes too."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from bridge import ROOT, WasmSession

import ferrule
from bench import accuracy, cache, catalogue, engines

LIGHT_MODELS = [m for m in catalogue.MODELS if m.name in {"minilm", "ppocr_rec", "silero_vad"}]
BEYOND_32_BITS = 2**32 + 3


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


@pytest.mark.full
def test_the_operators_tests_pass(bridge, variant):
    folders = os.pathsep.join([os.environ["PYTHONPATH"], str(Path(__file__).parent)])
    tests = ["tests/ops", "tests/models/test_agreement.py", "-m", "not full"]
    tests += [f"tests/optimizer/test_{name}.py" for name in ("fast_precision", "random_graphs")]
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "on_wasm", *tests],
        cwd=ROOT,
        env={**os.environ, "PYTHONPATH": folders, "FERRULE_WASM": variant},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout[-8000:]
