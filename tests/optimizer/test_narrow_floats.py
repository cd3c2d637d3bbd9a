"""Models of 16-bit floats are computed in float32, and their large weights stay narrow."""

import subprocess
import sys

import ml_dtypes
import numpy as np
import onnx
import pytest
from harness import LEVELS, make_model, normal, session
from onnx import TensorProto, helper

HALVES = [np.float16, ml_dtypes.bfloat16]


def answer(nodes, feeds, constants, **settings):
    return session(make_model(nodes, feeds, ["y"], constants, 22), **settings).run(None, feeds)[0]


def widened(arrays):
    return {name: array.astype(np.float64) for name, array in arrays.items()}


def assert_within_a_rounding(found, expected, dtype):
    assert found.dtype == dtype
    eps = float(ml_dtypes.finfo(dtype).eps)
    np.testing.assert_allclose(found.astype(np.float64), expected, eps, 1e-4 * expected.std())


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("rows", [1, 2, 3, 4, 7, 300])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_layer_rounds_once(program_steps, dtype, rows, is_transposed):
    rng, (depth, columns) = np.random.default_rng(rows), (1100, 75) if rows % 2 else (130, 531)
    feeds = {
        "x": normal(rng, rows, depth, dtype=dtype),
        "r": normal(rng, rows, columns, dtype=dtype),
    }
    w = normal(rng, *((columns, depth) if is_transposed else (depth, columns)), dtype=dtype)
    constants = {"w": w, "b": normal(rng, columns, dtype=dtype)}
    nodes = [
        helper.make_node("Gemm", ["x", "w", "b"], ["product"], transB=is_transposed),
        helper.make_node("Add", ["product", "r"], ["sum"]),
        helper.make_node("LeakyRelu", ["sum"], ["y"]),
    ]
    found = answer(nodes, feeds, constants)
    assert_within_a_rounding(found, answer(nodes, widened(feeds), widened(constants)), dtype)
    assert found.tobytes() == answer(nodes, feeds, constants, threads=3).tobytes()
    model = make_model(nodes, feeds, ["y"], constants, 22).SerializeToString()
    assert "Linear" in program_steps(model)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize(("size", "stride", "side"), [(3, 1, 24), (3, 2, 9), (3, 1, 1), (1, 1, 5)])
def test_convolutions(dtype, size, stride, side):
    rng, channels = np.random.default_rng(0), 90 if size > 1 else 270
    feeds = {"x": normal(rng, 1, channels, side, side, dtype=dtype)}
    constants = {"w": normal(rng, channels, channels, size, size, dtype=dtype)}
    attrs = {"strides": [stride] * 2, "pads": [size // 2] * 4}
    nodes = [helper.make_node("Conv", ["x", "w"], ["y"], **attrs)]
    found = answer(nodes, feeds, constants)
    assert_within_a_rounding(found, answer(nodes, widened(feeds), widened(constants)), dtype)
    assert found.tobytes() == answer(nodes, feeds, constants, threads=3).tobytes()


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("spoilt_at", [None, 0, -1])
def test_float32_weights_are_narrowed_only_without_loss(dtype, spoilt_at):
    w = normal(np.random.default_rng(0), 300, 256, dtype=dtype).astype(np.float32)
    if spoilt_at is not None:
        w[spoilt_at, spoilt_at] = np.pi
    nodes = [helper.make_node("MatMul", ["x", "w"], ["y"])]
    for rows in [0, -1], slice(None):
        x = np.eye(300, dtype=np.float32)[rows]
        np.testing.assert_array_equal(answer(nodes, {"x": x}, {"w": w}), w[rows])


def test_a_models_own_casts_still_round(parse_model):
    model = parse_model(
        """g (float[n] x) => (float[n] y, bool[n] same) {
            h = Cast<to=10>(x)  n = Neg(h)  y = Cast<to=1>(n)  s = Sqrt(h)  t = Mul(s, s)
            u = Identity(t)  same = Equal(u, t) }"""
    )
    x = np.float32([0.1, 1 / 3, 1e5])
    y, same = session(model).run(None, {"x": x})
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(y, -x.astype(np.float16).astype(np.float32))
    assert same.all()


def test_a_cache_is_not_converted(program_steps, parse_model):
    model = parse_model(
        """g (float16[n, 4] past, float16[1, 4] x) => (float16[m, 4] present) {
            e = Exp(x)  present = Concat<axis=0>(past, e) }"""
    )
    assert program_steps(model.SerializeToString()) == {"Cast": 2, "Exp": 1, "Concat": 1}


def test_subgraphs_read_widened_values(parse_model):
    model = parse_model(
        """g (float16[3] x, bool c) => (float16[3] y) { e = Exp(x)  y = If(c) <
            then_branch = t () => (float16[3] a) { a = Add(e, e) },
            else_branch = f () => (float16[3] b) { b = Identity(e) }> }"""
    )
    for choice in True, False:
        feeds = {"x": np.float16([0, 1, -2]), "c": np.array(choice)}
        found, expected = (session(model, level).run(None, feeds)[0] for level in LEVELS)
        np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("step", ["Conv(p, w)", "ConvTranspose(p, w)", "MatMul(p, w)", "Add(p, w)"])
def test_an_operand_whose_type_only_the_run_reveals(parse_model, step):
    """Nothing is inferred about the result of padding a tensor of unknown rank."""
    model = parse_model(
        f"""g (float16[] x) => (float16[] y) <int64[8] pads = {{0, 0, 1, 0, 0, 0, 0, 1}}> {{
            p = Pad<mode="edge">(x, pads)  y = {step} }}"""
    )
    w = onnx.numpy_helper.from_array(np.full((1, 1, 2, 2), 2, np.float16), "w")
    model.graph.initializer.append(w)
    feeds = {"x": np.full((1, 1, 1, 1), 3, np.float16)}
    expected, found = (session(model, level).run(None, feeds)[0] for level in LEVELS)
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("level", LEVELS)
def test_a_vast_empty_shape_is_valid_whether_or_not_it_is_widened(parse_model, level):
    graph = """g (int64[2] shape) => (float16[m, n] y) {
        x = ConstantOfShape<value = float16[1] {0}>(shape)  e = Exp(x)  y = Neg(e) }"""
    run = session(parse_model(graph), level).run
    assert run(None, {"shape": [0, 2**59 - 1]})[0].shape == (0, 2**59 - 1)
    with pytest.raises(Exception, match="overflows"):
        run(None, {"shape": [0, 2**61]})


RESIDENT = """
import re, sys, numpy, ferrule
def peak(): return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
before = peak()
ferrule.InferenceSession(sys.argv[1]).run(None, {"ids": numpy.zeros(5, numpy.int64)})
print(peak() - before)
"""


@pytest.mark.parametrize("casts_weights", [False, True])
def test_memory_is_that_of_the_file(tmp_path, casts_weights):
    """Whether the whole model is float16, or only its weights are stored so."""
    constants = {f"w{i}": np.full((1024, 1024), i, np.float16) for i in range(24)}
    nodes, value = [], "ids"
    for i, name in enumerate(constants):
        if casts_weights:
            nodes.append(helper.make_node("Cast", [name], [f"{name}f"], to=TensorProto.FLOAT))
        w = f"{name}f" if casts_weights else name
        operator, inputs = ("MatMul", [value, w]) if i else ("Gather", [w, value])
        nodes.append(helper.make_node(operator, inputs, [value := f"v{i}"]))
    path = tmp_path / "model.onnx"
    onnx.save(make_model(nodes, {"ids": np.zeros(5, np.int64)}, [value], constants), path)
    used = int(subprocess.check_output([sys.executable, "-c", RESIDENT, path]))
    assert used < 1.2 * path.stat().st_size + 20e6
