"""What optimized_model_filepath writes."""

import os

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import ferrule
from tests.formats.building import (
    X,
    branch,
    call,
    function,
    graph,
    load,
    model,
    node,
    port,
    save_as_ort,
    tensor,
    varied_model,
)
from tests.formats.test_external_data import external

DATA_FILE = "session.optimized_model_external_initializers_file_name"
THRESHOLD = "session.optimized_model_external_initializers_min_size_in_bytes"
WEIGHTS = np.arange(5000, dtype=np.float32)

both_formats = pytest.mark.parametrize("name", ["saved.onnx", "saved.ort"])


def save(source, path, level="ORT_ENABLE_ALL", config=None):
    options = ferrule.SessionOptions()
    options.graph_optimization_level = getattr(ferrule.GraphOptimizationLevel, level)
    options.optimized_model_filepath = str(path)
    for key, value in (config or {}).items():
        options.add_session_config_entry(key, value)
    return load(source, options)


def check_saved(source, path, *feeds, level="ORT_ENABLE_ALL"):
    """The session that saves, and both engines on its file, give the original's answers."""
    original = load(source)
    sessions = [save(source, path, level), load(path), load(str(path), engine=onnxruntime)]
    if path.suffix == ".onnx":
        onnx.checker.check_model(path, full_check=True)
    for session in sessions:
        assert [o.name for o in session.get_outputs()] == [o.name for o in original.get_outputs()]
        for feed in feeds or [{"x": X}]:
            for got, wanted in zip(session.run(None, feed), original.run(None, feed), strict=True):
                if wanted.dtype.kind == "f":
                    np.testing.assert_allclose(got, wanted, 1e-5, 1e-5, strict=True)
                else:
                    np.testing.assert_array_equal(got, wanted, strict=True)


def operators(path):
    return [f"{n.domain}.{n.op_type}".lstrip(".") for n in onnx.load(path).graph.node]


def ports(names):
    return [port(name) for name in names.split()]


def parse(opset, text):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> g {text}')


def weighty():
    return model(
        [node("Mul", "x w", "y")],
        [port("x", shape=[1])],
        [port("y", shape=[5000])],
        [tensor("w", WEIGHTS)],
    )


def run_weighty(path, engine=ferrule):
    return load(str(path), engine=engine).run(None, {"x": X[:1]})[0]


# ---- Graphs ----


@both_formats
@pytest.mark.parametrize("level", ["ORT_DISABLE_ALL", "ORT_ENABLE_ALL"])
def test_a_little_of_everything(tmp_path, name, level):
    feeds = [{"x": X, "flag": np.array(flag)} for flag in (True, False)]
    check_saved(varied_model(), tmp_path / name, *feeds, level=level)


@both_formats
def test_outputs_that_become_inputs_constants_or_each_other(tmp_path, name):
    nodes = [node("Identity", "x", "a"), node("Neg", "w", "b"), node("Identity", "b", "c")]
    nodes += [node("Relu", "x", "d"), node("Relu", "x", "e"), node("Identity", "x", "f")]
    check_saved(model(nodes, "x", ports("a b c d e x w f a e"), [tensor("w", X)]), tmp_path / name)


@both_formats
def test_subgraph_outputs_that_come_from_outside(tmp_path, name):
    same = [node("Identity", "x", "t"), node("Neg", "w", "u"), node("Identity", "t", "v")]
    twins = [node("Relu", "x", "t"), node("Relu", "x", "u"), node("Abs", "w", "v")]
    choose = node(
        "If",
        "flag",
        "a b c",
        then_branch=branch(same, ports("t u v")),
        else_branch=branch(twins, ports("t u v")),
    )
    inputs = [port("x"), port("flag", TensorProto.BOOL, [])]
    source = model([choose], inputs, ports("a b c"), [tensor("w", X)])
    check_saved(source, tmp_path / name, *({"x": X, "flag": np.array(f)} for f in (True, False)))


@both_formats
def test_a_loop_that_passes_its_state_through(tmp_path, name):
    go_on, still = (port(n, TensorProto.BOOL, []) for n in ("go_on", "still"))
    nodes = [
        node("Identity", "go_on", "still"),
        node("Identity", "s", "kept"),
        node("Identity", "s", "seen"),
    ]
    body = graph(
        nodes, [port("i", TensorProto.INT64, []), go_on, port("s")], [still, *ports("kept seen")]
    )
    loop = node("Loop", "n - x", "y all", body=body)
    check_saved(
        model([loop], "x", [port("y"), port("all", shape=[2, 3])], [tensor("n", 2, np.int64)]),
        tmp_path / name,
    )


@both_formats
def test_names_that_clash(tmp_path, name):
    twice = function(
        "F", "a", "b", [node("Neg", "a", "t", name="n"), node("Exp", "t", "b", name="n")]
    )
    nodes = [call("F", "x", "t"), call("F", "t", "t_2"), node("Add", "t t_2", "y")]
    nodes[0].name = nodes[1].name = "f"
    check_saved(model(nodes, "x", ports("y"), functions=[twice]), tmp_path / name)


@both_formats
def test_the_description_survives(tmp_path, name):
    inputs = [
        helper.make_tensor_value_info(
            "x", TensorProto.FLOAT, ["n", None, 3], shape_denotation=["DATA_BATCH", "", ""]
        ),
        port("w"),
    ]
    source = model(
        [node("Add", "x w", "y")],
        inputs,
        [port("y", shape=["n", None, 3])],
        [tensor("w", X)],
        doc_string="of the graph",
    )
    source.producer_name, source.domain, source.doc_string, source.model_version = "p", "d", "é", 7
    helper.set_model_props(source, {"key": "value", "empty": ""})
    x = X.reshape(1, 1, 3)
    check_saved(source, tmp_path / name, {"x": x}, {"x": x, "w": 5 * X})
    for engine in ferrule, onnxruntime:
        session = load(str(tmp_path / name), engine=engine)
        meta = session.get_modelmeta()
        assert (meta.producer_name, meta.domain, meta.description, meta.version) == (
            "p",
            "d",
            "é",
            7,
        )
        assert meta.graph_description == "of the graph"
        assert meta.custom_metadata_map == {"key": "value", "empty": ""}
        assert [(i.name, i.shape) for i in session.get_inputs()] == [("x", ["n", None, 3])]
        assert [i.name for i in session.get_overridable_initializers()] == ["w"]
    if name == "saved.onnx":
        saved_shape = onnx.load(tmp_path / name).graph.input[0].type.tensor_type.shape
        assert saved_shape.dim[0].denotation == "DATA_BATCH"


@both_formats
@pytest.mark.parametrize("count", [0, 5, 70_001])
@pytest.mark.parametrize(
    "dtype", [bool, np.float16, np.complex128, ml_dtypes.int4, ml_dtypes.uint2, object]
)
def test_elements_survive(tmp_path, name, dtype, count):
    values = np.arange(count) % 4 - (2 if dtype is ml_dtypes.int4 else 0)
    values = values.astype(str).astype(object) if dtype is object else values.astype(dtype)
    save(model([], "", "w", [numpy_helper.from_array(values, "w")]), tmp_path / name)
    np.testing.assert_array_equal(load(tmp_path / name).run(None, {})[0], values, strict=True)


@both_formats
def test_a_sequence_of_maps(tmp_path, name):
    scores = helper.make_map_type_proto(
        TensorProto.INT64, helper.make_tensor_type_proto(TensorProto.FLOAT, None)
    )
    output = helper.make_value_info("y", helper.make_sequence_type_proto(scores))
    zip_map = node("ZipMap", "x", "y", domain="ai.onnx.ml", classlabels_int64s=[7, 8, 9])
    save(
        model([zip_map], [port("x", shape=[1, 3])], [output], opsets=[("ai.onnx.ml", 1)]),
        tmp_path / name,
    )
    for engine in ferrule, onnxruntime:
        session = load(str(tmp_path / name), engine=engine)
        assert session.get_outputs()[0].type == "seq(map(int64,tensor(float)))"
        assert session.run(None, {"x": X[None]}) == [[{7: 1, 8: -2, 9: 3}]]


def test_unused_outputs_stay_where_they_are_required(tmp_path):
    source = parse(
        15,
        """(float[2, 3] x) => (float[2, 3] y)
        <float[3] p = {1, 2, 3}, float[3] m = {4, 5, 6}, float[3] v = {7, 8, 9}> {
        y, mean, variance = BatchNormalization <training_mode = 1> (x, p, p, m, v) }""",
    )
    check_saved(source, tmp_path / "saved.onnx", {"x": np.stack([X, X * X])})


def test_random_nodes_stay_apart(tmp_path):
    source = parse(
        13,
        """(float[3] x) => (float[3] a, float[3] b) <float r = {0.5}, bool on = {1}> {
        a = Dropout(x, r, on) b = Dropout(x, r, on) }""",
    )
    save(source, tmp_path / "saved.onnx")
    assert operators(tmp_path / "saved.onnx") == ["Dropout", "Dropout"]


# ---- Opsets ----

CONSTANTS = "<float one = {1}, float half = {0.5}, float root = {1.4142135}, float e = {1e-5}>"
GELU = "a = Div(x, root) b = Erf(a) c = Add(b, one) d = Mul(x, c) y = Mul(d, half)"
TANH_GELU = """k = Constant <value = float {0.044715}> ()
    r = Constant <value = float {0.7978846}> ()
    s = Mul(x, x) t = Mul(s, x) u = Mul(t, k) v = Add(x, u) a = Mul(v, r) b = Tanh(a)
    c = Add(b, one) d = Mul(x, c) y = Mul(d, half)"""
HARD_SWISH = "a = HardSigmoid <alpha = 0.16666667> (x) y = Mul(x, a)"
RMS = "s = Mul(d, d) v = ReduceMean(s) w = Add(v, e) r = Sqrt(w) y = Div(d, r)"
LAYER_NORM = "m = ReduceMean(x) d = Sub(x, m) " + RMS
RMS_NORM = "d = Identity(x) " + RMS


@pytest.mark.parametrize(
    ("body", "opset", "expected"),
    [
        (GELU, 11, "com.microsoft.Gelu"),
        (GELU, 20, "Gelu"),
        (TANH_GELU, 19, "com.microsoft.FastGelu"),
        (TANH_GELU, 20, "Gelu"),
        ("a = Sigmoid(x) y = Mul(x, a)", 11, "com.microsoft.QuickGelu"),
        (HARD_SWISH, 13, "HardSigmoid Mul"),
        (HARD_SWISH, 14, "HardSwish"),
        (LAYER_NORM, 16, "ReduceMean Sub Mul ReduceMean Add Sqrt Div"),
        (LAYER_NORM, 17, "LayerNormalization"),
        (RMS_NORM, 22, "Mul ReduceMean Add Sqrt Div"),
        (RMS_NORM, 23, "RMSNormalization"),
        ("a = Dropout(x) y = Neg(a)", 10, "Neg"),
        ("y = Clip <min = 0.0> (x)", 10, "Clip"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_rewrite_takes_the_form_of_the_opset(tmp_path, body, opset, expected):
    source = parse(opset, f"(float[3] x) => (float[3] y) {CONSTANTS} {{ {body} }}")
    check_saved(source, tmp_path / "saved.ort")
    check_saved(source, tmp_path / "saved.onnx")
    assert operators(tmp_path / "saved.onnx") == expected.split()
    assert onnx.load(tmp_path / "saved.onnx").opset_import[0].version == opset


@pytest.mark.parametrize(
    ("opset", "expected"), [(6, ["Conv", "BatchNormalization"]), (9, ["Conv"])]
)
def test_rewrites_see_past_a_node_that_is_not_expanded(tmp_path, opset, expected):
    source = parse(
        opset,
        f"""(float[1, 1, 3] x) => (float[1, 1, 1] y)
        <float[1, 1, 1] w = {{2}}, float[1] p = {{3}}> {{ a = GlobalAveragePool(x) b = Conv(a, w)
        y = BatchNormalization {"<is_test = 1>" * (opset == 6)} (b, p, p, p, p) }}""",
    )
    feeds = {"x": X.reshape(1, 1, 3)}
    for session in save(source, tmp_path / "saved.onnx"), load(tmp_path / "saved.onnx"):
        np.testing.assert_allclose(session.run(None, feeds), load(source).run(None, feeds), 1e-5)
    assert operators(tmp_path / "saved.onnx") == ["GlobalAveragePool", *expected]


def test_the_session_still_fuses_what_the_file_cannot_hold(tmp_path, capfd):
    options = ferrule.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    options.log_severity_level = 1
    load(parse(11, f"(float[3] x) => (float[3] y) {CONSTANTS} {{ {LAYER_NORM} }}"), options)
    assert "program: 1 steps: LayerNormalization" in capfd.readouterr().err


@both_formats
@pytest.mark.parametrize("level", ["ORT_DISABLE_ALL", "ORT_ENABLE_ALL"])
def test_an_ort_file_as_the_source(tmp_path, name, level):
    """At the higher level it is in the blocked layout, on processors that have one."""
    weights = np.random.default_rng(0).normal(size=(32, 3, 3, 3))
    nodes = [node("Conv", "x w", "a"), node("Relu", "a", "b"), node("Softmax", "b", "y")]
    source = model(
        nodes,
        [port("x", shape=[1, 3, 5, 5])],
        [port("y", shape=[1, 32, 3, 3])],
        [tensor("w", weights)],
    )
    converted = save_as_ort(source, tmp_path / "source.ort", level)
    check_saved(converted, tmp_path / name, {"x": WEIGHTS[:75].reshape(1, 3, 5, 5) / 75})


def test_a_function_in_another_opset(tmp_path):
    def calling(op):
        return model(
            [call("F", "x", "y")],
            [port("x", shape=[1, 3])],
            [port("y", shape=[1, 3])],
            functions=[function("F", "a", "b", [node(op, "a", "b")], opset=11)],
        )

    check_saved(calling("Neg"), tmp_path / "saved.onnx", {"x": X[None]})
    with pytest.raises(
        ferrule.NotImplemented, match="opset 11 and would differ in the model's opset 21"
    ):
        save(calling("Softmax"), tmp_path / "saved.onnx")


# ---- Files ----


@pytest.mark.parametrize(
    ("name", "chosen", "is_ort"),
    [("a.ORT", "", True), ("a.onnx", "ORT", True), ("a.ort", "ONNX", False), ("ort", "", False)],
)
def test_the_choice_of_format(tmp_path, name, chosen, is_ort):
    save(weighty(), tmp_path / name, config={"session.save_model_format": chosen})
    assert ((tmp_path / name).read_bytes()[4:8] == b"ORTM") == is_ort


@pytest.mark.parametrize(
    ("threshold", "is_external"), [("0", True), ("20000", True), ("20001", False)]
)
def test_a_data_file(tmp_path, threshold, is_external):
    path = tmp_path / "saved.onnx"
    save(weighty(), path, config={DATA_FILE: "w.bin", THRESHOLD: threshold})
    assert (tmp_path / "w.bin").exists() == is_external == (path.stat().st_size < 1000)
    onnx.checker.check_model(path)
    for engine in ferrule, onnxruntime:
        np.testing.assert_array_equal(run_weighty(path, engine), WEIGHTS)


@pytest.mark.parametrize("name", ["../w.bin", "saved.onnx", "./saved.onnx", "."])
def test_a_data_file_that_could_not_be_read_back(tmp_path, name):
    (tmp_path / "folder").mkdir()
    with pytest.raises(ferrule.InvalidArgument, match="another file inside its folder"):
        save(weighty(), tmp_path / "folder/saved.onnx", config={DATA_FILE: name})
    assert list(tmp_path.rglob("*")) == [tmp_path / "folder"]


def test_saving_over_the_model_and_its_data(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(weighty(), path, save_as_external_data=True, location="w.bin")
    for config in {DATA_FILE: "w.bin"}, {DATA_FILE: "w.bin"}, {}, {}:
        session = save(path, path, config=config)
        np.testing.assert_array_equal(session.run(None, {"x": X[:1]})[0], WEIGHTS)
        np.testing.assert_array_equal(run_weighty(path), WEIGHTS)


@pytest.mark.parametrize(("blocked", "other"), [("saved.onnx", "w.bin"), ("w.bin", "saved.onnx")])
def test_a_failure_leaves_both_files_whole(tmp_path, blocked, other):
    (tmp_path / blocked).mkdir()
    (tmp_path / other).write_text("as it was")
    with pytest.raises(ferrule.InvalidArgument, match=f"cannot write '.*{blocked}'"):
        save(weighty(), tmp_path / "saved.onnx", config={DATA_FILE: "w.bin"})
    assert (tmp_path / other).read_text() == "as it was"
    assert sorted(os.listdir(tmp_path)) == ["saved.onnx", "w.bin"]


def test_a_missing_folder(tmp_path):
    with pytest.raises(ferrule.NoSuchFile, match="cannot write"):
        save(weighty(), tmp_path / "missing/saved.onnx")


@pytest.mark.full
def test_a_model_over_2_gb(tmp_path):
    size = 2**31 + 64
    with (tmp_path / "huge.bin").open("wb") as file:
        file.seek(size - 1)
        file.write(b"\x07")
    weights = external("w", "huge.bin", [size], TensorProto.UINT8)
    source = tmp_path / "huge.onnx"
    onnx.save(
        model([node("Gather", "w i", "y")], [port("i", TensorProto.INT64, [])], "y", [weights]),
        source,
    )
    with pytest.raises(ferrule.Fail, match="the format allows 2 GB"):
        save(source, tmp_path / "saved.ort")
    save(source, tmp_path / "saved.onnx")
    assert (tmp_path / "saved.onnx.data").stat().st_size == size
    assert load(tmp_path / "saved.onnx").run(None, {"i": np.array(size - 1)})[0] == 7
    (tmp_path / "saved.onnx.data").unlink()
