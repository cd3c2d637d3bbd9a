"""Custom operators as their authors write them: with the C++ wrappers, and as a package."""

import json
import os
import sys

import numpy as np
import onnxruntime
import pytest
from custom_libraries import SOURCES, parse, wrapped_library
from ort_packages import ROOT, run

import ferrule
from bench import cache

pytestmark = pytest.mark.full

EXTENSIONS = "onnxruntime-extensions==0.15.2"
X = np.array([[1, -2], [-3, 4]], np.float32)


def load(runtime, graph):
    options = runtime.SessionOptions()
    options.log_severity_level = 4
    options.register_custom_ops_library(wrapped_library(runtime.__name__))
    return runtime.InferenceSession(parse(graph).SerializeToString(), options)


@pytest.fixture(params=[onnxruntime, ferrule], ids=lambda runtime: runtime.__name__)
def runtime(request):
    return request.param


def test_custom_op_base(runtime):
    session = load(
        runtime,
        """g (float[2, 2] x) => (float[A, B] y) {
            y = test.Repeat<times = 3, scale = float {0.5}>(x)
        }""",
    )
    assert session.get_outputs()[0].shape == [2, 6]
    np.testing.assert_array_equal(session.run(None, {"x": X})[0], X.repeat(3, 1) / 2)
    with pytest.raises(Exception, match="scale"):
        load(runtime, "g (float[2, 2] x) => (float[A, B] y) { y = test.Repeat<times = 3>(x) }")


def test_lite_operators(runtime):
    session = load(
        runtime,
        """g (float[N, 2] x, int64[1] k, string[M] s)
            => (float[N, 2] a, int64[1] b, float[P] c, int64 d, int64 e, string[M] f)
            <float[1] one = {1}, int64[1] flat = {-1}> {
            a = test.Shift(x, one, x)
            b = test.Shift(k, k)
            vector = Reshape(x, flat)
            c = test.Positives(vector)
            d, e = test.CountEach(x, c)
            f = test.Prefix<prefix = "un">(s)
        }""",
    )
    feeds = {"x": X, "k": np.array([4]), "s": np.array(["do", "", "tie"])}
    outputs = [output.tolist() for output in session.run(None, feeds)]
    assert outputs == [(2 * X + 1).tolist(), [8], [1, 4], 4, 2, ["undo", "un", "untie"]]
    with pytest.raises(Exception, match=r"INVALID_ARGUMENT.*nothing is positive"):
        session.run(None, feeds | {"x": -abs(X)})


def test_onnxruntime_extensions():
    folder = cache.root() / f"{EXTENSIONS.replace('==', '-')}-{sys.implementation.cache_tag}"
    if not folder.exists():
        with cache.publishing(folder) as draft:
            run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", draft, EXTENSIONS)
    path = f"{os.environ['PYTHONPATH']}:{folder}"
    sanitizer = {name: os.environ.get(name, "") for name in ("LD_PRELOAD", "LSAN_OPTIONS")}
    job = sys.executable, SOURCES / "extensions_job.py"
    theirs, ours = (
        json.loads(run(*job, PYTHONPATH=paths, **sanitizer).stdout)
        for paths in (path, f"{ROOT}/bindings/python/dropin:{path}")
    )
    assert (theirs.pop("the runtime"), ours.pop("the runtime")) == (["onnxruntime"], ["ferrule"])
    for results in theirs, ours:
        assert "requires rank 3 rgb input" in results.pop("an error")
        assert all(isinstance(outputs, list) for outputs in results.values()), results
    assert ours == theirs
    assert ours["Python"] == [[3, 0, -3]]
