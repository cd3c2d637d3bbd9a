"""ONNXEngine and the metadata helpers."""

import json
import os
import pickle
import shutil
import time

import numpy as np
import onnx
import onnxruntime
import pytest

import ferrule
from ferrule import Backend, ONNXEngine, get_onnx_metadata, write_metadata_into_onnx

GRAPH = """
pair (float[batch, 3] a, float[batch, 3] b) => (float[batch, 2] product, int64[batch] best)
    <float[3, 2] weights = {1, -2, 3, 0.5, -1, 4}> {
    sum = Add(a, b)
    product = MatMul(sum, weights)
    best = ArgMax <axis = 1, keepdims = 0> (product)
}"""
FEED = dict(zip("ab", np.random.default_rng(0).standard_normal((2, 5, 3), np.float32), strict=True))


@pytest.fixture
def model(parse_model):
    model = parse_model(GRAPH)
    onnx.helper.set_model_props(model, {"author": "Ada"})
    return model


@pytest.fixture
def path(model, tmp_path):
    onnx.save(model, tmp_path / "pair.onnx")
    return tmp_path / "pair.onnx"


@pytest.fixture
def ort_path(path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path.with_suffix(".ort"))
    onnxruntime.InferenceSession(path, options)
    return path.with_suffix(".ort")


def assert_runs_as_onnxruntime(engine, path):
    product, best = onnxruntime.InferenceSession(path).run(None, FEED)
    outputs = engine(**FEED)
    assert list(outputs) == ["product", "best"]
    np.testing.assert_allclose(outputs["product"], product, rtol=1e-5, strict=True)
    np.testing.assert_array_equal(outputs["best"], best, strict=True)


# ---- The engine ----


@pytest.mark.parametrize("file", ["path", "ort_path"])
@pytest.mark.parametrize("kind", ["str", "Path", "bytes"])
def test_each_kind_of_source_runs(request, file, kind):
    path = request.getfixturevalue(file)
    source = {"str": str(path), "Path": path, "bytes": path.read_bytes()}[kind]
    engine = ONNXEngine(source)
    assert_runs_as_onnxruntime(engine, path)
    assert engine.model_path == (source if kind == "bytes" else str(path))
    assert engine.input_infos == {
        n: {"shape": ["batch", 3], "dtype": "tensor(float)"} for n in "ab"
    }
    assert engine.output_infos == {
        "product": {"shape": ["batch", 2], "dtype": "tensor(float)"},
        "best": {"shape": ["batch"], "dtype": "tensor(int64)"},
    }
    assert engine.metadata == get_onnx_metadata(path) == {"author": "Ada"}
    assert engine.providers == ["CPUExecutionProvider"]
    assert engine.provider_options == {"CPUExecutionProvider": {}}


@pytest.mark.parametrize("backend", [Backend.cpu, "cpu", 0, np.int64(0)])
def test_the_cpu_backend_ignores_gpu_settings(path, backend):
    engine = ONNXEngine(path, 3, backend, provider_option={"gpu_mem_limit": 1})
    assert (engine.device_id, engine.providers) == (0, ["CPUExecutionProvider"])


@pytest.mark.parametrize("backend", [Backend.cuda, "cuda", 1])
def test_a_cuda_device_that_is_absent_gives_the_cpu(path, backend, recwarn, capfd):
    engine = ONNXEngine(path, gpu_id=99, backend=backend)
    if "CUDAExecutionProvider" in ferrule.get_available_providers():
        assert "there is no device 99" in capfd.readouterr().err
    else:
        assert "CUDAExecutionProvider" in str(recwarn.pop(UserWarning).message)
    assert (engine.device_id, engine.providers) == (99, ["CPUExecutionProvider"])
    assert_runs_as_onnxruntime(engine, path)


@pytest.mark.parametrize("backend", ["tpu", "CPU", "obj_to_enum", 2, -1, 1.0, None, np.zeros(2)])
def test_other_backends_are_refused(path, backend):
    with pytest.raises(ValueError, match=r"one of 'cpu' \(0\), 'cuda' \(1\), not"):
        ONNXEngine(path, backend=backend)


def test_session_options_go_over_the_defaults(path, capfd):
    options = ONNXEngine(
        path, session_option={"intra_op_num_threads": 1}
    ).sess.get_session_options()
    assert (options.intra_op_num_threads, options.log_severity_level) == (1, 2)
    assert not capfd.readouterr().err
    ONNXEngine(path, session_option={"log_severity_level": 1})
    assert "program:" in capfd.readouterr().err
    with pytest.raises(AttributeError, match="threads"):
        ONNXEngine(path, session_option={"threads": 1})


def test_an_input_may_be_called_self(parse_model):
    model = parse_model("g (float[1] self) => (float[1] y) { y = Neg(self) }")
    assert ONNXEngine(model.SerializeToString())(self=[2.0])["y"] == -2


def test_a_missing_input_is_named(path):
    with pytest.raises(ValueError, match=r"\['b'\]"):
        ONNXEngine(path)(a=FEED["a"])


def test_an_engine_pickles(path):
    assert_runs_as_onnxruntime(pickle.loads(pickle.dumps(ONNXEngine(path))), path)


# ---- Its summary ----


def summary_with(model, metadata):
    onnx.helper.set_model_props(model, metadata)
    return str(ONNXEngine(model.SerializeToString()))


def test_the_summary(path):
    write_metadata_into_onnx(path, path, drop_old_meta=True, Date="today", size={"width": 3})
    assert str(ONNXEngine(path)).splitlines() == [
        f"ONNXEngine: {path}",
        "  Inputs:",
        "    a: tensor(float) ['batch', 3]",
        "    b: tensor(float) ['batch', 3]",
        "  Outputs:",
        "    product: tensor(float) ['batch', 2]",
        "    best: tensor(int64) ['batch']",
        "  Metadata:",
        "    metadata:",
        "      Date: today",
        "      size:",
        "        width: 3",
        "  Providers:",
        "    CPUExecutionProvider",
    ]


def test_code_in_metadata_is_shown_and_not_run(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "{'x': open('ran', 'w')}"
    assert f"note: {code}" in summary_with(model, {"note": code})
    assert not os.listdir()


def test_metadata_cannot_control_the_terminal_or_forge_a_line(model):
    hostile = "\x1b[2J\r\n  Providers:\x9b\u202e é字"
    summary = summary_with(model, {hostile: hostile, "json": json.dumps({hostile: "\ud800"})})
    assert all(line.isprintable() for line in summary.split("\n"))
    assert summary.count(r"\x1b[2J\r\n  Providers:\x9b\u202e é字") == 3
    assert summary.split("\n").count("  Providers:") == 1


@pytest.mark.parametrize("depth", [500, 990, 100_000])
def test_huge_and_deep_metadata_give_a_short_summary(model, depth):
    metadata = {
        "objects": '{"k":' * depth + "1" + "}" * depth,
        "lists": '{"k":' + "[" * depth + "]" * depth + "}",
        "number": '{"k":' + "9" * depth + "}",
    }
    assert len(summary_with(model, metadata)) < 1500


# ---- Metadata in files ----


def record_of(path):
    return json.loads(get_onnx_metadata(path)["metadata"])


def test_a_model_that_cannot_run_has_metadata_too(model, path):
    model.graph.node[0].op_type = "Unheard"
    onnx.save(model, path)
    write_metadata_into_onnx(path, path, version=2)
    assert record_of(path)["version"] == 2


def test_writing_adds_one_dated_record(path, tmp_path):
    original, out = path.read_bytes(), tmp_path / "out.onnx"
    items = {"labels": ["猫", "dog"], "note": "nul\0" + "long " * 5000}
    write_metadata_into_onnx(str(path), out, **items)
    record = record_of(out)
    assert time.strptime(record.pop("Date"), "%Y-%m-%d %H:%M:%S")
    assert record == {"author": "Ada", **items}
    assert path.read_bytes() == original
    assert out.read_bytes().startswith(original)
    onnx.checker.check_model(out)
    seen = onnxruntime.InferenceSession(out).get_modelmeta().custom_metadata_map
    assert seen == get_onnx_metadata(out)
    assert set(seen) == {"author", "metadata"}


def test_writing_again_updates_the_record(path):
    write_metadata_into_onnx(path, path, first=1, second=1)
    write_metadata_into_onnx(path, path, second=2, Date="today")
    assert record_of(path) == {"author": "Ada", "Date": "today", "first": 1, "second": 2}
    assert [entry.key for entry in onnx.load(path).metadata_props] == ["author", "metadata"]


def test_other_text_under_the_key_is_kept_in_the_record(model, path):
    onnx.helper.set_model_props(model, {"metadata": "[prose"})
    onnx.save(model, path)
    write_metadata_into_onnx(path, path)
    assert record_of(path)["metadata"] == "[prose"


def test_dropping_removes_the_old_metadata_and_nothing_else(model, path):
    unknown_field = b"\xfa\x3f\x03new"
    path.write_bytes(model.SerializeToString() + unknown_field)
    write_metadata_into_onnx(path, path, drop_old_meta=True, Date="today")
    assert get_onnx_metadata(path) == {"metadata": '{"Date": "today"}'}
    del model.metadata_props[:]
    assert path.read_bytes().startswith(model.SerializeToString() + unknown_field)


def test_failures_leave_the_output_as_it_was(path, ort_path, tmp_path):
    out = tmp_path / "out.onnx"
    out.write_bytes(b"precious")
    with pytest.raises(ferrule.NoSuchFile, match=r"absent\.onnx"):
        write_metadata_into_onnx(tmp_path / "absent.onnx", out)
    with pytest.raises(ferrule.InvalidProtobuf, match="not an ONNX"):
        write_metadata_into_onnx(out, out, drop_old_meta=True)
    with pytest.raises(ferrule.NotImplemented, match="ORT format"):
        write_metadata_into_onnx(ort_path, out)
    with pytest.raises(TypeError, match="JSON"):
        write_metadata_into_onnx(path, out, value=object())
    with pytest.raises(TypeError, match="not bytes"):
        write_metadata_into_onnx(path.read_bytes(), out)
    with pytest.raises(ferrule.NoSuchFile, match="cannot write"):
        write_metadata_into_onnx(path, tmp_path / "absent" / "out.onnx")
    assert out.read_bytes() == b"precious"
    assert set(tmp_path.iterdir()) == {path, ort_path, out}


@pytest.fixture(params=["initializer", "attribute"])
def split_path(request, model, path):
    """The model, with its weights in the file "data"."""
    weights = onnx.numpy_helper.to_array(model.graph.initializer.pop())
    tensor = onnx.numpy_helper.from_array(weights, "weights")
    if request.param == "initializer":
        model.graph.initializer.append(tensor)
    else:
        model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["weights"], value=tensor))
    settings = {"location": "data", "size_threshold": 0, "convert_attribute": True}
    onnx.save(model, path, save_as_external_data=True, **settings)
    return path


def test_external_data_is_shared_within_a_folder(split_path):
    out = split_path.with_name("out.onnx")
    write_metadata_into_onnx(split_path, out)
    assert_runs_as_onnxruntime(ONNXEngine(out), split_path)


def test_another_folder_must_have_the_same_external_data(split_path, tmp_path):
    out = tmp_path / "elsewhere" / "out.onnx"
    out.parent.mkdir()
    with pytest.raises(ferrule.Fail, match=r"external data 'data'.*elsewhere/data.*beside it"):
        write_metadata_into_onnx(split_path, out)
    out.with_name("data").write_bytes(bytes(24))
    with pytest.raises(ferrule.Fail, match="differs"):
        write_metadata_into_onnx(split_path, out)
    assert not out.exists()
    shutil.copy(tmp_path / "data", out.parent)
    write_metadata_into_onnx(split_path, out)
    assert_runs_as_onnxruntime(ONNXEngine(out), split_path)


def test_external_data_is_not_overwritten(split_path):
    with pytest.raises(ferrule.InvalidArgument, match="would be overwritten"):
        write_metadata_into_onnx(split_path, split_path.with_name("data"))
