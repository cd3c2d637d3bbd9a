"""What runs where, and what crosses between host and device."""

import numpy as np
import onnx
import pytest
from harness import assert_matches, make_model, normal, session
from on_gpu import (
    DOWNLOAD,
    GPU,
    NAME,
    UPLOAD,
    assert_like_cpu,
    gpu_session,
    kernels_of,
    layers,
    node,
    operators_on,
)

import ferrule


def with_a_declined_node(rng):
    feeds = {"x": normal(rng, 3, 3)}
    nodes = [
        node("MatMul", "x w", "p"),
        node("Det", "p", "volume"),
        node("Abs", "volume", "size"),
        node("Hardmax", "p", "peaks"),
        node("MatMul", "peaks w", "y"),
    ]
    return make_model(nodes, feeds, ["y", "size"], {"w": normal(rng, 3, 3)}), feeds


def test_a_value_crosses_once_however_many_read_it(rng):
    steps = assert_like_cpu(*with_a_declined_node(rng), on_cpu=["Det", "Abs", "Hardmax"])
    assert operators_on(GPU, steps) == [UPLOAD, "MatMul", DOWNLOAD, UPLOAD, "MatMul"]


def test_the_log_names_declined_nodes(rng, capfd):
    gpu_session(with_a_declined_node(rng)[0], settings={"log_severity_level": 1})
    log = capfd.readouterr().err
    assert "declines node 'volume' (Det): the provider has no kernel" in log
    assert "declines node 'size' (Abs): it lies among the CPU's nodes" in log
    assert f"takes 2 of 5 nodes, on {NAME}:0" in log


def test_doubles_are_declined(rng):
    feeds = {"x": normal(rng, 3, dtype=np.float64)}
    assert_like_cpu(make_model([node("Exp", "x", "y")], feeds, ["y"]), feeds, on_cpu=["Exp"])


def test_shape_arithmetic_stays_on_the_host(rng):
    feeds = {"x": normal(rng, 4, 6), "parts": np.array([2], np.int64)}
    nodes = [
        node("Tanh", "x", "t"),
        node("Shape", "t", "rows", end=1),
        node("Mul", "rows parts", "more_rows"),
        node("Concat", "more_rows rest", "shape", axis=0),
        node("Reshape", "t shape", "folded"),
        node("Softmax", "folded", "y"),
    ]
    model = make_model(nodes, feeds, ["y"], {"rest": np.array([-1], np.int64)})
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "rows"
    steps = assert_like_cpu(model, feeds, on_cpu=["Shape", "Mul", "Concat"])
    assert operators_on(GPU, steps) == [UPLOAD, "Tanh", "Reshape", "Softmax"]


def test_a_shape_that_the_device_computes_is_read_back(rng):
    feeds = {"x": normal(rng, 100)}
    nodes = [node("ArgMax", "x", "end"), node("Slice", "x start end", "y")]
    model = make_model(nodes, feeds, ["y"], {"start": np.array([0], np.int64)})
    assert operators_on(GPU, assert_like_cpu(model, feeds)) == [
        UPLOAD,
        "ArgMax",
        DOWNLOAD,
        "Slice",
    ]


def test_subgraphs_read_outer_values_on_the_device(rng):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21]>
        main (float[4, 4] x, int64 turns, bool flips) => (float[4, 4] y, float[?, 4, 4] all) {
            w = MatMul(x, x)
            looped, all = Loop(turns, , x) <body = body (int64 i, bool go, float[4, 4] h)
                => (bool go, float[4, 4] next, float[4, 4] p) {
                p = MatMul(h, w)
                next = Tanh(p)
            }>
            y = If(flips) <then_branch = a () => (float[4, 4] r) { r = MatMul(w, looped) },
                           else_branch = b () => (float[4, 4] s) { s = Identity(w) }>
        }""")
    on_device = gpu_session(model)
    for turns, flips in (3, True), (0, False), (2, False):
        feeds = {
            "x": normal(rng, 4, 4),
            "turns": np.array(turns, np.int64),
            "flips": np.array(flips),
        }
        assert_matches(on_device.run(None, feeds), session(model).run(None, feeds), 1e-4, 1e-5)


def test_weights_are_uploaded_once(rng, stand_in):
    feeds = {"x": normal(rng, 2, 32)}
    nodes = [node("MatMul", "x w", "p"), node("MatMul", "p w", "y")]
    model = make_model(nodes, feeds, ["y"], {"w": normal(rng, 32, 32)})
    sessions = []
    assert stand_in.count(lambda: sessions.append(gpu_session(model)), "bytes_to_device") == (4096,)
    counters = ("bytes_to_device", "bytes_to_host", "waits")
    assert stand_in.count(lambda: sessions[0].run(None, feeds), *counters) == (256, 256, 1)


def test_values_share_planned_memory(rng, stand_in):
    """Twelve values of 1 MB are made, and two are alive at a time beside the result."""
    on_device, feeds = gpu_session(layers(rng, 12)), {"x": normal(rng, 4096, 64)}
    (held,) = stand_in.count(lambda: on_device.run(None, feeds), "device_bytes")
    assert held <= 3.1 * 2**20
    assert stand_in.count(lambda: on_device.run(None, feeds), "allocations") == (0,)


def test_a_session_gives_everything_back(rng, stand_in):
    def use():
        on_device = gpu_session(layers(rng))
        for _ in range(3):
            on_device.run(None, {"x": normal(rng, 5, 64)})

    assert max(stand_in.count(use, "device_bytes", "pinned_bytes", "streams", "graphs")) <= 0
    assert stand_in["context_depth"] == 0


@pytest.mark.parametrize(
    "settings",
    [
        {"enable_mem_pattern": False},
        {"enable_mem_reuse": False},
        {"enable_cpu_mem_arena": False},
        {"execution_mode": ferrule.ExecutionMode.ORT_PARALLEL, "inter_op_num_threads": 2},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_session_options(rng, settings):
    model = layers(rng)
    on_device = gpu_session(model, settings=settings)
    for _ in range(3):
        feeds = {"x": normal(rng, 5, 64)}
        assert_matches(on_device.run(None, feeds), session(model).run(None, feeds), 1e-4, 1e-5)


def test_the_model_s_text_and_numbers_reach_no_source(rng, stand_in):
    name, feeds = 'x"; #error */ hostile', {"x": normal(rng, 12345)}
    steep = onnx.helper.make_node("Elu", ["x"], [name], name=name, alpha=0.3125)
    model = make_model([steep], feeds, [name])
    assert kernels_of(assert_like_cpu(model, feeds)) == ["Elu"]
    for image in (stand_in.folder / "images").glob("*.cuda"):
        assert not any(text in image.read_bytes() for text in (b"hostile", b"12345", b"3ea00000"))
