"""What is the DirectML provider's own. These run in Python for Windows; see `make check-dml`."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import assert_matches, make_model, node_model, normal, session
from on_gpu import (
    ALL,
    CPU,
    DOWNLOAD,
    GPU,
    UPLOAD,
    assert_like_cpu,
    gpu_session,
    kernels_of,
    layers,
    node,
    operators_on,
    profile,
)

import ferrule
from bench import accuracy, cache
from bench.feeds import Pages, Photos, Sentences

ROOT = Path(__file__).parents[2]
LOGGED = {"log_severity_level": 1}
GEMM, ACTIVATION_SOFTSIGN, DEVICE_HUNG = 54, 50, 0x887A0006
CACHED_OPERATORS = 4096


class Relay:
    """The counters and settings of tests/dml/windows/relay.c, by name."""

    def __init__(self):
        self.library = ctypes.CDLL(os.environ["FERRULE_DIRECTML_LIBRARY"])

    def __getitem__(self, name):
        return ctypes.c_long.in_dll(self.library, name).value

    def __setitem__(self, name, value):
        ctypes.c_long.in_dll(self.library, name).value = value

    def count(self, action, *names):
        """By how much calling `action` raises each of the counters."""
        before = [self[name] for name in names]
        action()
        return tuple(self[name] - old for name, old in zip(names, before, strict=True))


@pytest.fixture
def relay():
    relay = Relay()
    yield relay
    for name in "refused_type", "refused_last_size", "most_buffer_bytes", "removal_reason":
        relay[name] = 0


@pytest.fixture
def stays_on_device(capfd):
    """A profile does not show the nodes that the CPU takes for one run, but the log does."""
    ferrule.set_default_logger_severity(1)
    yield
    ferrule.set_default_logger_severity(2)
    assert [line for line in capfd.readouterr().err.splitlines() if "in this run" in line] == []


def assert_agrees(on_device, model, feeds):
    assert_matches(on_device.run(None, feeds), session(model).run(None, feeds), 1e-4, 1e-5)


# ---- Models ----

MODELS = {
    "mobilenetv2": ([Photos(1, 224, 224), Photos(2, 37, 45)], {"Conv": 52, "Gemm": 1}),
    "minilm": ([Sentences(2, 37), Sentences(1, 2)], {"MatMul": 48}),
    "ppocr_det": ([Pages(1, 64, 96)], {"Conv": 83, "ConvTranspose": 2}),
}


@pytest.mark.usefixtures("stays_on_device")
@pytest.mark.parametrize("name", MODELS)
def test_model(name):
    path, (cases, heavy_counts) = cache.root() / "models" / f"{name}.onnx", MODELS[name]
    on_cpu, on_device = ferrule.InferenceSession(path), gpu_session(path)
    for case in cases:
        feeds = case.feeds()
        error = accuracy.worst_error(on_device.run(None, feeds), on_cpu.run(None, feeds))
        assert error <= 1e-3, case

    _, steps = profile(path, feeds)
    assert {op: kernels_of(steps).count(op) for op in heavy_counts} == heavy_counts
    on_host = [step for step in steps if step["provider"] == CPU]
    assert not [step for step in on_host if "float" in str(step["output_type_shape"])]
    assert DOWNLOAD not in operators_on(GPU, steps)


# ---- Operators ----


def then(op, inputs, follower, attrs=None, bounds=()):
    """A node on a feed and constants, and a node that reads it."""
    model, feeds = node_model(op, inputs, attrs, fed=1)
    names = [f"bound{i}" for i in range(len(bounds))]
    model.graph.node.append(node(follower, " ".join(["y0", *names]), "z"))
    model.graph.initializer.extend(map(onnx.numpy_helper.from_array, bounds, names))
    model.graph.output[0].name = "z"
    return model, feeds


def count_dispatches(relay, model, feeds):
    """Of a warm run, whose list is made anew since its memory is."""
    gpu_session(model).run(None, feeds)
    on_device = gpu_session(model)
    return relay.count(lambda: assert_agrees(on_device, model, feeds), "dispatches")[0]


@pytest.mark.usefixtures("stays_on_device")
@pytest.mark.parametrize(
    ("op", "shapes", "activation"),
    [
        ("Conv", [(1, 3, 6, 5), (4, 3, 3, 3), (4,)], "Relu"),
        ("ConvTranspose", [(1, 3, 6), (3, 2, 3)], "LeakyRelu"),
        ("Gemm", [(3, 4), (4, 5), (5,)], "Sigmoid"),
        ("MatMul", [(2, 3, 4), (4, 5)], "Gelu"),
        ("Add", [(3, 4), (4,)], "Tanh"),
    ],
)
def test_an_activation_is_fused(rng, relay, op, shapes, activation):
    model, feeds = then(op, [normal(rng, *shape) for shape in shapes], activation)
    assert kernels_of(assert_like_cpu(model, feeds)) == [op]
    assert count_dispatches(relay, model, feeds) == 1


@pytest.mark.usefixtures("stays_on_device")
def test_what_directml_does_not_fuse_follows_in_place(rng, relay):
    model, feeds = then("MatMul", [normal(rng, 3, 4), normal(rng, 4, 5)], "Exp")
    assert kernels_of(assert_like_cpu(model, feeds)) == ["MatMul"]
    assert count_dispatches(relay, model, feeds) == 2


@pytest.mark.usefixtures("stays_on_device")
@pytest.mark.parametrize("bounds", [(0, 6), (-0.5,), (1, -1)])
def test_a_convolution_takes_its_clip(rng, bounds):
    inputs = [normal(rng, 1, 3, 6, 5), normal(rng, 4, 3, 3, 3)]
    model, feeds = then("Conv", inputs, "Clip", bounds=list(map(np.float32, bounds)))
    assert kernels_of(assert_like_cpu(model, feeds)) == ["Conv"]


@pytest.mark.usefixtures("stays_on_device")
@pytest.mark.parametrize(
    ("a", "b", "addend"),
    [
        ((2, 3, 4), (4, 5), (5,)),
        ((2, 3, 4), (4, 5), (2, 1, 5)),
        ((2, 3, 4), (4, 5), (3, 1)),
        ((2, 1, 3, 4), (3, 4, 5), (2, 3, 3, 5)),
        ((4,), (3, 4, 5), (3, 1)),
        ((2, 3, 4), (4,), (3,)),
        ((3, 1, 4), (3, 4, 1), (3, 1, 1)),
    ],
    ids=str,
)
def test_a_product_takes_its_addend(rng, relay, a, b, addend):
    feeds = {"a": normal(rng, *a), "b": normal(rng, *b), "c": normal(rng, *addend)}
    nodes = [node("MatMul", "a b", "p"), node("Add", "c p", "sum"), node("Relu", "sum", "y")]
    model = make_model(nodes, feeds, ["y"])
    assert kernels_of(assert_like_cpu(model, feeds)) == ["MatMul"]
    assert count_dispatches(relay, model, feeds) == 1


@pytest.mark.parametrize(
    ("addend", "outputs"),
    [((2, 3, 5), ["y"]), ((1,), ["y"]), ((5,), ["y", "p"])],
    ids=["wider", "one element", "read elsewhere"],
)
def test_near_misses_are_not_fused(rng, addend, outputs):
    feeds = {"a": normal(rng, 3, 4)}
    nodes = [node("MatMul", "a b", "p"), node("Add", "p c", "y")]
    model = make_model(nodes, feeds, outputs, {"b": normal(rng, 4, 5), "c": normal(rng, *addend)})
    assert kernels_of(assert_like_cpu(model, feeds)) == ["MatMul", "Add"]


def ints(*values):
    return np.array(values, np.int64)


# A tuple stands for an array of that shape.
FORMS = [
    ("Conv", [(2, 4, 9), (6, 2, 3), (6,)], {"group": 2, "dilations": [2], "pads": [3, 0]}),
    ("Conv", [(1, 2, 5, 6, 7), (3, 2, 2, 3, 1), (3,)], {"strides": [2, 2, 4]}),
    (
        "Conv",
        [(1, 3, 8, 7), (6, 1, 3, 2)],
        {"group": 3, "strides": [3, 2], "auto_pad": "SAME_LOWER"},
    ),
    (
        "ConvTranspose",
        [(1, 4, 3, 4), (4, 3, 3, 2), (6,)],
        {"group": 2, "strides": [3, 2], "pads": [1, 0, 2, 1], "output_padding": [2, 1]},
    ),
    ("MaxPool", [(1, 2, 7, 6)], {"kernel_shape": [3, 2], "strides": [3, 4], "ceil_mode": 1}),
    (
        "AveragePool",
        [(1, 2, 8)],
        {"kernel_shape": [3], "strides": [3], "pads": [1, 2], "count_include_pad": 1},
    ),
    ("Gemm", [(4, 3), (5, 4), (3, 1)], {"transA": 1, "transB": 1, "alpha": 0.5, "beta": 2.0}),
    ("MatMul", [(4,), (4,)], {}),
    ("ReduceSum", [(2, 1, 3, 4, 2, 3), ints(0, 1, 3, 5)], {"keepdims": 0}),
    ("ReduceL1", [(2, 1, 3), ints(1)], {}),
    ("LayerNormalization", [(2, 3, 5), (3, 5)], {"axis": 1}),
    ("Slice", [(5, 6, 7), ints(4, -1, 2), ints(0, -99, 3), ints(0, 1, 2), ints(-3, -2, 9)], {}),
    ("Split", [(2, 5, 3), ints(5)], {"axis": 1}),
    ("Gather", [(2, 5, 3), ints(-1, 0, 2, 2).reshape(2, 2)], {"axis": 1}),
    ("Pad", [(3, 4), ints(2, 0, 1, 3)], {"mode": "reflect"}),
    ("Transpose", [(2, 3, 2, 3, 2, 3, 2)], {}),
    ("Resize", [(1, 2, 3, 4), None, None, ints(1, 2, 7, 3)], {"mode": "linear"}),
]


@pytest.mark.usefixtures("stays_on_device")
@pytest.mark.parametrize(("op", "inputs", "attrs"), FORMS, ids=[form[0] for form in FORMS])
def test_forms_beyond_the_backend_suite(rng, op, inputs, attrs):
    inputs = [normal(rng, *given) if isinstance(given, tuple) else given for given in inputs]
    assert_like_cpu(*node_model(op, inputs, attrs, fed=1), [ALL])


@pytest.mark.usefixtures("stays_on_device")
def test_a_wide_join_is_cut_to_fit(rng):
    inputs = [normal(rng, 2, i % 4, 3) for i in range(1, 41)]
    steps = assert_like_cpu(*node_model("Concat", inputs, {"axis": 1}), [ALL])
    assert kernels_of(steps) == ["Concat"] * 7


def test_an_index_out_of_range_is_an_error(rng):
    model, feeds = node_model("Gather", [normal(rng, 4, 3), np.array([-4, 3])])
    assert kernels_of(assert_like_cpu(model, feeds)) == ["Gather"]
    on_device = gpu_session(model)
    with pytest.raises(ferrule.InvalidArgument, match=r"'tested'.*index 4 is out of range"):
        on_device.run(None, {**feeds, "x1": np.array([0, 4])})
    assert_agrees(on_device, model, feeds)


# ---- What DirectML cannot compile ----


def test_a_node_that_does_not_compile_goes_to_the_cpu(rng, relay, capfd):
    relay["refused_type"] = ACTIVATION_SOFTSIGN
    feeds = {"x": normal(rng, 3, 71)}
    nodes = [node("MatMul", "x w", "p"), node("Softsign", "p", "s"), node("MatMul", "s w", "y")]
    model = make_model(nodes, feeds, ["y"], {"w": normal(rng, 71, 71)})
    steps = assert_like_cpu(model, feeds, on_cpu=["Softsign"])
    assert operators_on(GPU, steps) == [UPLOAD, "MatMul", DOWNLOAD, UPLOAD, "MatMul"]
    gpu_session(model, settings=LOGGED)
    reason = "DirectML cannot compile its ACTIVATION_SOFTSIGN (0x80070057)"
    assert f"declines node 's' (Softsign): {reason}" in capfd.readouterr().err


def test_a_shape_that_does_not_compile_goes_to_the_cpu_for_that_run(rng, relay, capfd):
    relay["refused_type"], relay["refused_last_size"] = GEMM, 73
    nodes = [node("MatMul", "a b", "p"), node("Add", "p c", "sum"), node("Clip", "sum low", "y")]
    model = make_model(nodes, {"a": normal(rng, 3, 4), "b": normal(rng, 4, 5)}, ["y"])
    model.graph.initializer.append(onnx.numpy_helper.from_array(normal(rng, 5), "c"))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(-1), "low"))
    for port, axis in zip(model.graph.input, (1, 0), strict=True):
        port.type.tensor_type.shape.dim[axis].dim_param = "depth"
    on_device = gpu_session(model, settings=LOGGED)
    for depth in 72, 73, 72, 73:
        assert_agrees(on_device, model, {"a": normal(rng, 3, depth), "b": normal(rng, depth, 5)})
        line = "declines node 'p' (MatMul) in this run: DirectML cannot compile its GEMM"
        assert (line in capfd.readouterr().err) == (depth == 73)


def test_an_empty_operand_is_left_to_the_cpu(rng):
    model, _ = node_model("MatMul", [normal(rng, 2, 1), normal(rng, 1, 3)], dynamic=True)
    assert_agrees(gpu_session(model), model, {"x0": normal(rng, 2, 0), "x1": normal(rng, 0, 3)})


# ---- The work of a run ----


def test_a_warm_run_executes_one_list_and_copies_no_weight(rng, relay):
    model = layers(rng)
    on_device = gpu_session(model)
    counters = ("compilations", "executions", "dispatches", "copied_bytes")

    def run(rows):
        return relay.count(
            lambda: assert_agrees(on_device, model, {"x": normal(rng, rows, 64)}), *counters
        )

    assert run(101)[0] == run(103)[0] == 1  # the layers share their operator
    assert run(101) == (0, 1, 6, 2 * 101 * 64 * 4)
    assert run(101) == (0, 1, 0, 0)  # the same list again


def test_a_large_weight_is_uploaded_in_parts(rng):
    inputs = [normal(rng, 1, 1100), normal(rng, 1100, 1000) / 32]
    assert_like_cpu(*node_model("MatMul", inputs, fed=1), [ALL])


def test_compiled_operators_are_bounded(rng, relay):
    model, _ = node_model("Relu", [normal(rng, 1)], dynamic=True)
    on_device, x = gpu_session(model), normal(rng, CACHED_OPERATORS + 400)
    for size in range(1, len(x)):
        np.testing.assert_array_equal(on_device.run(None, {"x0": x[:size]})[0], x[:size].clip(0))
    assert CACHED_OPERATORS * 0.9 < relay["live_operators"] <= CACHED_OPERATORS + 2  # bound ones


def test_threads_share_a_session(rng):
    model = layers(rng)
    on_device = gpu_session(model)
    all_feeds = [{"x": normal(rng, 1 + i % 5, 64)} for i in range(24)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda feeds: assert_agrees(on_device, model, feeds), all_feeds))


# ---- Failures ----


def test_a_session_outlives_a_want_of_memory(rng, relay):
    model = layers(rng)
    on_device = gpu_session(model)
    on_device.disable_fallback()
    relay["most_buffer_bytes"] = 2**21
    with pytest.raises(ferrule.Fail, match=r"dml:0 is out of memory.*\d+ bytes were wanted"):
        on_device.run(None, {"x": normal(rng, 2**14, 64)})
    assert_agrees(on_device, model, {"x": normal(rng, 3, 64)})


def test_a_removed_device(rng, relay):
    model, feeds = layers(rng), {"x": normal(rng, 3, 64)}
    strict, lenient = (
        gpu_session(model),
        ferrule.InferenceSession(model.SerializeToString(), None, [GPU, CPU]),
    )
    strict.disable_fallback()
    assert_agrees(strict, model, feeds)
    relay["removal_reason"] = DEVICE_HUNG
    cause = r"the device dml:0 was removed \(0x887A0006: its work took too long"
    with pytest.raises(ferrule.EPFail, match=cause):
        strict.run(None, feeds)
    with pytest.raises(ferrule.EPFail, match=cause):
        gpu_session(model)
    assert_agrees(lenient, model, feeds)
    assert lenient.get_providers() == [CPU]


@pytest.mark.parametrize("key", ["device_id", "deviceId"])
def test_the_device_id(rng, key, capfd):
    model = layers(rng)
    gpu_session(model, **{key: 0})
    with pytest.raises(
        ferrule.EPFail, match="device_id is 70, but the adapters are numbered from 0"
    ):
        gpu_session(model, **{key: 70})
    with pytest.raises(
        ferrule.InvalidArgument, match=f"option {key} takes the number of an adapter"
    ):
        gpu_session(model, **{key: -1})
    ferrule.InferenceSession(model.SerializeToString(), None, [(GPU, {key: 9}), CPU])
    assert "the dml provider is not available: device_id is 9" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("variables", "replaced", "cause"),
    [
        ({"FERRULE_DIRECTML_LIBRARY": "absent.dll"}, None, "DirectML, but absent.dll could not be"),
        ({"REAL_DIRECTML": "absent.dll"}, None, "dml:0 could not start DirectML (0x80004005)"),
        ({}, "d3d12.dll", "Direct3D 12, but d3d12.dll lacks D3D12CreateDevice"),
        ({}, "dxgi.dll", "Windows lists no adapter that is a GPU"),
    ],
    ids=["no DirectML", "unfit DirectML", "unfit Direct3D", "no GPU"],
)
def test_a_provider_that_cannot_start_yields_to_the_next(
    build_dir, tmp_path, variables, replaced, cause
):
    program = shutil.copy(build_dir / "ferrule.exe", tmp_path)
    if replaced:
        shutil.copy(os.environ["FERRULE_DIRECTML_LIBRARY"], tmp_path / replaced)
    command = [
        program,
        "bench",
        "--runs=1",
        ROOT / "examples/digits/digits.onnx",
        "--providers=dml,cpu",
    ]
    result = subprocess.run(
        command, env=os.environ | variables, input="", capture_output=True, text=True
    )
    assert result.returncode == 0
    assert "the dml provider is not available: " in result.stderr
    assert cause in result.stderr


# ---- Other hosts ----

SCRIPT = """
const { InferenceSession, Tensor, listSupportedBackends } = require('./dist/node.cjs');
const create = (provider) =>
  InferenceSession.create('model.onnx', { executionProviders: [provider], logSeverityLevel: 1 });
(async () => {
  const session = await create('dml');
  const { y } = await session.run({ x: new Tensor(new Float32Array(64).fill(1), [1, 64]) });
  await create({ name: 'dml', deviceId: 9 });
  console.log(JSON.stringify({ y: [...y.data], backends: listSupportedBackends() }));
})();
"""


def test_node(rng, build_dir, tmp_path):
    model = layers(rng)
    onnx.save(model, tmp_path / "model.onnx")
    (tmp_path / "dist").mkdir()
    shutil.copy(ROOT / "dist/node.cjs", tmp_path / "dist")
    shutil.copy(build_dir / "ferrule.node", tmp_path / "dist/ferrule-win32-x64.node")
    common = "node_modules/onnxruntime-common"
    shutil.copytree(ROOT / common, tmp_path / common)
    command = [Path(sys.prefix, "node.exe"), "-e", SCRIPT]
    result = subprocess.run(command, cwd=tmp_path, input="", capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "provider dml takes 12 of 12 nodes" in result.stderr
    assert "in this run" not in result.stderr
    printed = json.loads(result.stdout)
    expected = session(model).run(None, {"x": np.ones((1, 64), np.float32)})
    assert_matches([np.float32([printed["y"]])], expected, 1e-4, 1e-5)
    assert "the dml provider is not available: device_id is 9" in result.stderr
    assert {"name": "dml", "bundled": False} in printed["backends"]


def test_onnxruntime_dll(rng, relay, build_dir):
    pointer, byref = ctypes.c_void_p, ctypes.byref
    library = ctypes.CDLL(str(build_dir / "ferrule-onnxruntime/onnxruntime.dll"))
    library.OrtGetApiBase.restype = table_type = ctypes.POINTER(pointer)
    library.OrtSessionOptionsAppendExecutionProvider_DML.restype = pointer
    table = ctypes.CFUNCTYPE(table_type, ctypes.c_uint32)(library.OrtGetApiBase()[0])(20)
    create_env, create_session, create_options = (
        ctypes.CFUNCTYPE(pointer)(table[slot]) for slot in (3, 8, 10)
    )
    env, options, model = pointer(), pointer(), layers(rng).SerializeToString()
    assert not create_env(2, b"test", byref(env))
    assert not create_options(byref(options))
    assert not library.OrtSessionOptionsAppendExecutionProvider_DML(options, 0)
    before, size = relay["copied_bytes"], ctypes.c_size_t(len(model))
    assert not create_session(env, model, size, options, byref(pointer()))
    assert relay["copied_bytes"] - before == 6 * 64 * 64 * 4  # its weights
