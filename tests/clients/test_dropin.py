"""The distributions that put Ferrule in onnxruntime's place."""

import sys
import zipfile

import pytest
from interpreters import DROP_INS, make_venv, pip, run

OFFLINE = "--no-index", "--no-build-isolation", "--no-compile"


def make_wheel(folder, name, files=(), requirements=()):
    path, info = folder / f"{name}-1.20.1-py3-none-any.whl", f"{name}-1.20.1.dist-info"
    fields = ["Metadata-Version: 2.1", f"Name: {name}", "Version: 1.20.1"]
    contents = dict.fromkeys(files, "IS_ORIGINAL = True") | {
        f"{info}/METADATA": "\n".join([*fields, *(f"Requires-Dist: {r}" for r in requirements)]),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any",
    }
    contents[f"{info}/RECORD"] = "".join(f"{member},,\n" for member in contents)
    with zipfile.ZipFile(path, "w") as wheel:
        for member, text in contents.items():
            wheel.writestr(member, text)
    return path


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    requirements = "onnxruntime>=1.14,<2", "onnxruntime_gpu>=1.14,<2"
    return make_wheel(tmp_path_factory.mktemp("client"), "client", requirements=requirements)


@pytest.fixture(scope="module")
def python(tmp_path_factory, client):
    """An environment that was switched over from mock originals, which share files as they do."""
    folder = tmp_path_factory.mktemp("switched")
    python = make_venv(sys.executable, folder / "venv")
    files = (
        "onnxruntime/__init__.py",
        "onnxruntime/capi/__init__.py",
        "onnxruntime/tools/__init__.py",
    )
    originals = [make_wheel(folder, name, files) for name in ("onnxruntime", "onnxruntime_gpu")]
    pip(python, "install", *OFFLINE, *originals, client)
    pip(python, "install", *OFFLINE, *DROP_INS)
    return python


def test_pip_takes_the_requirements_as_met(python, client):
    report = pip(python, "install", *OFFLINE, "--dry-run", client)
    assert report.count("already satisfied: onnxruntime") == report.count("+ferrule)") == 2


def test_importing_gives_ferrule(python):
    script = """
import importlib.metadata, importlib.util, pickle, ferrule, onnxruntime as ort
import onnxruntime.capi._pybind_state as state
from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument, NotImplemented
from onnxruntime.backend import prepare

assert ort.InferenceSession is InferenceSession is ferrule.InferenceSession
assert state.Fail is ferrule.Fail and InvalidArgument is ferrule.InvalidArgument
assert ort.capi.onnxruntime_pybind11_state.NotImplemented is NotImplemented
assert prepare == ferrule.backend.prepare
assert set(ferrule.__all__) <= set(dir(ort))
assert not hasattr(ort, "IS_ORIGINAL") and not importlib.util.find_spec("onnxruntime.tools")

assert ort.__version__ == ort.get_version_string() != ferrule.__version__
major, minor, patch = map(int, ort.__version__.split("."))
assert major == 1
for name in "onnxruntime", "onnxruntime-gpu":
    assert importlib.metadata.version(name) == ort.__version__ + "+ferrule"
"""
    run(python, "-c", script)


def test_helpers_work_and_absent_tools_say_so(python):
    script = """
import ml_dtypes, numpy as np, onnxruntime as ort, pytest
from onnxruntime import datasets, quantization
from onnxruntime.quantization.onnx_quantizer import ONNXQuantizer
from onnxruntime.transformers.fusion_options import FusionOptions
from onnxruntime.transformers.io_binding_helper import TypeHelper
from onnxruntime.transformers.optimizer import optimize_model

session = ort.InferenceSession(datasets.get_example("logreg_iris.onnx"))
to_numpy = TypeHelper.ort_type_to_numpy_type
assert to_numpy(TypeHelper.get_input_type(session, "float_input")) is np.float32
assert to_numpy(TypeHelper.get_output_type(session, "label")) is np.int64
assert to_numpy("tensor(float8e4m3fn)") is ml_dtypes.float8_e4m3fn
with pytest.raises(ValueError, match="seq"):
    to_numpy(TypeHelper.get_output_type(session, "probabilities"))

assert str(quantization.QuantType.from_string("QUInt8")) == "QUInt8"
for tool in quantization.quantize_dynamic, ONNXQuantizer, FusionOptions.parse, optimize_model:
    with pytest.raises(NotImplementedError, match="real onnxruntime"):
        tool("model.onnx", option=1)
"""
    run(python, "-c", script)
