"""Python, the command, Node.js and onnxruntime.dll each run a model from an awkward path."""

import ctypes
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import ferrule

ROOT = Path(__file__).parents[2]
X = np.arange(6, dtype=np.float32).reshape(2, 3)
W = np.arange(12, dtype=np.float32).reshape(3, 4)


@pytest.fixture
def save_model(parse_model):
    """Its weights are external. Its output has the name of a device."""

    def save(path, location="poids é.bin"):
        model = parse_model("g (float[2,3] x) => (float[2,4] aux) { aux = MatMul(x, w) }")
        weights = numpy_helper.from_array(W, "w")
        onnx.external_data_helper.set_external_data(weights, location)
        weights.ClearField("raw_data")
        model.graph.initializer.append(weights)
        path.write_bytes(model.SerializeToString())
        path.with_name("poids é.bin").write_bytes(W.tobytes())
        return path

    return save


@pytest.fixture
def model(save_model, folder):
    return save_model(folder / "modèle.onnx")


def assert_multiplies(path):
    np.testing.assert_array_equal(ferrule.InferenceSession(path).run(None, {"x": X})[0], X @ W)


def test_python_opens_a_path_with_any_letters(model, monkeypatch):
    assert_multiplies(model)
    assert_multiplies(model.as_posix())
    monkeypatch.chdir(model.parent)
    assert_multiplies(model.name)
    assert_multiplies(model.drive + model.name)


def test_python_opens_a_long_path(save_model, folder):
    deep = Path(rf"\\?\{folder}", "a" * 200, "b" * 200)
    deep.mkdir(parents=True)
    path = save_model(deep / "model.onnx")
    assert_multiplies(path)
    assert_multiplies(str(path).removeprefix("\\\\?\\"))


@pytest.mark.parametrize("location", [r"..\poids é.bin", "{folder}\\poids é.bin", "NUL", "w:x"])
def test_external_data_stays_in_the_folder(model, save_model, location):
    inner = model.parent / "inner"
    inner.mkdir()
    path = save_model(inner / "model.onnx", location.format(folder=model.parent))
    with pytest.raises(ferrule.Fail, match=r"(in|out)side the model's folder|cannot open .*NUL"):
        ferrule.InferenceSession(path)


def test_the_command_takes_and_prints_utf8(model, build_dir):
    np.save(model.with_name("entrée.npy"), X)
    command = [build_dir / "ferrule.exe", "run", model, "x=entrée.npy", r"--output-dir=结果\a"]
    printed = subprocess.check_output(command, cwd=model.parent, encoding="utf-8")
    assert "结果" in printed
    np.testing.assert_array_equal(np.load(model.parent / "结果/a/_aux.npy"), X @ W)


SCRIPT = """
const { InferenceSession, Tensor } = require('./dist/node.cjs');
InferenceSession.create(process.argv[1], { intraOpNumThreads: 2 }).then(async (session) => {
  const x = new Tensor('float32', Float32Array.of(0, 1, 2, 3, 4, 5), [2, 3]);
  const runs = await Promise.all(Array.from({ length: 20 }, () => session.run({ x })));
  console.log(JSON.stringify(runs.map(({ aux }) => [...aux.data])));
});
"""


def test_node_runs_the_addon(model, build_dir, folder):
    """There is no WebAssembly module to fall back on."""
    (folder / "dist").mkdir()
    shutil.copy(ROOT / "dist/node.cjs", folder / "dist")
    shutil.copy(build_dir / "ferrule.node", folder / "dist/ferrule-win32-x64.node")
    shutil.copytree(
        ROOT / "node_modules/onnxruntime-common", folder / "node_modules/onnxruntime-common"
    )
    command = [Path(sys.prefix, "node.exe"), "-e", SCRIPT, model]
    result = subprocess.run(command, cwd=folder, input=b"", capture_output=True)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == [(X @ W).ravel().tolist()] * 20


def test_onnxruntime_dll_takes_wide_paths(model, build_dir):
    pointer, byref = ctypes.c_void_p, ctypes.byref
    library = ctypes.CDLL(str(build_dir / "ferrule-onnxruntime/onnxruntime.dll"))
    library.OrtGetApiBase.restype = table_type = ctypes.POINTER(pointer)
    table = ctypes.CFUNCTYPE(table_type, ctypes.c_uint32)(library.OrtGetApiBase()[0])(20)
    entries = (ROOT / "bindings/ort_abi/entries.inc").read_text()
    slots = re.findall(r"^(?:\w+_OF\([^,]+,\s+|[A-Z_]+\()(\w+)", entries, re.M)

    def call(name, *arguments):
        return ctypes.CFUNCTYPE(pointer)(table[slots.index(name)])(*arguments)

    env, options, session = pointer(), pointer(), pointer()
    saved = model.with_name("optimisé.onnx")
    assert not call("CreateEnv", 2, b"test", byref(env))
    assert not call("CreateSessionOptions", byref(options))
    assert not call("SetOptimizedModelFilePath", options, str(saved))
    assert not call("CreateSession", env, str(model), options, byref(session))
    call("ReleaseSession", session)
    assert_multiplies(saved)

    status = call("RegisterCustomOpsLibrary_V2", options, "absenté.dll")
    assert "absenté.dll" in ctypes.string_at(call("GetErrorMessage", pointer(status))).decode()
