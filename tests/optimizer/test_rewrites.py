"""Each rewrite fires where it should, declines its near misses, and never changes an answer."""

import re

import numpy as np
import onnx
import pytest
from harness import LEVELS, assert_matches, make_model, normal, onnxruntime_oracle, session
from onnx import numpy_helper

ROOT_HALF, ROOT_TWO_OVER_PI = 0.5**0.5, (2 / np.pi) ** 0.5


def build(body, shape, outputs):
    """`body` is ONNX text, in which `<0.5>` is a float scalar, `<1,2;>` an int64 vector and
    `W[2,3]` a random constant. The input is `x`."""
    rng, constants = np.random.default_rng(0), {}

    def constant(match):
        sizes, ints, scalar = match.groups()
        if sizes is not None:
            value = np.abs(normal(rng, *map(int, sizes.split(",")))) + np.float32(0.1)
        elif ints is not None:
            value = np.array(ints.split(","), np.int64)
        else:
            value = np.array(scalar, np.float32)
        constants[f"c{len(constants)}"] = value
        return f"c{len(constants) - 1}"

    body = re.sub(r"W\[([\d,]+)\]|<([-\d,]+);>|<([-\d.e]+|inf)>", constant, body)
    dims = ",".join("?" if size < 0 else str(size) for size in shape)
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 21]> g (float[{dims}] x) => ({outputs}) {{ {body} }}'
    )
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())
    return model, {"x": normal(rng, *map(abs, shape))}


@pytest.fixture
def steps(program_steps):
    """Checks a graph's answers at both extremes of optimisation, and counts its steps. A negative
    size in `shape` is a free one."""

    def check(body, shape=(-2, 4, -5, -6), outputs="y"):
        model, feeds = build(body, shape, outputs)
        expected = session(model, LEVELS[0]).run(None, feeds)
        assert_matches(expected, onnxruntime_oracle(model, feeds), 1e-4, 1e-4)
        assert_matches(session(model).run(None, feeds), expected, 1e-4, 1e-4)
        # Chains would hide which element-wise operators are left.
        return program_steps(model.SerializeToString(), disabled_optimizers=["ElementwiseFusion"])

    return check


ERF = f"u = Mul(x, <{ROOT_HALF}>) e = Erf(u) g = Add(e, <1>)"
CUBIC = f"s = Add(x, q) u = Mul(<{ROOT_TWO_OVER_PI}>, s) t = Tanh(u) g = Add(<1>, t)"
CUBE_BY_PRODUCTS = "a = Mul(<0.044715>, x) b = Mul(x, a) q = Mul(x, b)"


@pytest.mark.parametrize(
    ("body", "fused"),
    [
        (f"{ERF} p = Mul(x, g) y = Mul(p, <0.5>)", "Gelu"),
        (f"{ERF} h = Mul(<0.5>, x) y = Mul(h, g)", "Gelu"),
        (f"{ERF} h = Div(g, <2>) y = Mul(h, x)", "Gelu"),
        (f"p = Pow(x, <3>) q = Mul(p, <0.044715>) {CUBIC} h = Mul(x, <0.5>) y = Mul(h, g)", "Gelu"),
        (f"{CUBE_BY_PRODUCTS} {CUBIC} h = Mul(<0.5>, g) y = Mul(x, h)", "Gelu"),
        ("s = Sigmoid(x) y = Mul(s, x)", "QuickGelu"),
        ("u = Mul(x, <1.702>) s = Sigmoid(u) y = Mul(x, s)", "QuickGelu"),
        ("s = HardSigmoid<alpha=0.16666667, beta=0.5>(x) y = Mul(x, s)", "HardSwish"),
        ("u = Add(x, <3>) k = Clip(u, <0>, <6>) p = Mul(x, k) y = Div(p, <6>)", "HardSwish"),
    ],
)
def test_gated_activations(steps, body, fused):
    assert steps(body) == {fused: 1}


@pytest.mark.parametrize(
    "body",
    [
        f"{ERF} p = Mul(x, g) y = Mul(p, <0.501>)",
        f"{ERF} p = Mul(x, g) y = Div(<2>, p)",
        f"{ERF} r = Relu(x) p = Mul(r, g) y = Mul(p, <0.5>)",
        f"{ERF} r = Add(x, <1>) p = Mul(r, g) y = Mul(p, <0.5>)",
        f"{ERF} p = Mul(x, g) y = Mul(p, W[1,1,1,1,1])",
        "u = Mul(x, <0.7>) e = Erf(u) g = Add(e, <1>) p = Mul(x, g) y = Mul(p, <0.5>)",
        f"p = Pow(x, <2>) q = Mul(p, <0.044715>) {CUBIC} h = Mul(x, <0.5>) y = Mul(h, g)",
        "u = Add(x, <1>) s = Sigmoid(u) y = Mul(x, s)",
        "s = Sigmoid(x) y = Mul(s, s)",
        "s = HardSigmoid(x) y = Mul(x, s)",
        "u = Add(x, <3>) k = Clip(u, <0>, <5>) p = Mul(x, k) y = Div(p, <6>)",
    ],
)
def test_near_misses_of_gated_activations(steps, body):
    assert not steps(body).keys() & {"Gelu", "QuickGelu", "HardSwish"}


def layer_norm(axes="-1", variance_axes=None, square="Pow(d, <2>)", tail="y = Div(d, r)"):
    return (
        f"m = ReduceMean(x, <{axes};>) d = Sub(x, m) q = {square} "
        f"v = ReduceMean(q, <{variance_axes or axes};>) e = Add(v, <1e-5>) r = Sqrt(e) {tail}"
    )


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (layer_norm(tail="n = Div(d, r) s = Mul(n, W[6]) y = Add(W[6], s)"), {}),
        (layer_norm("1,2", square="Mul(d, d)", tail="n = Div(d, r) y = Mul(W[6,6], n)"), {}),
        (layer_norm(tail="i = Reciprocal(r) y = Mul(i, d)"), {}),
        (layer_norm(tail="i = Div(<1>, r) y = Mul(d, i)"), {}),
        (layer_norm(tail="n = Div(d, r) y = Mul(n, W[6,1])"), {"Mul": 1}),
    ],
)
def test_layer_normalization(steps, body, expected):
    assert steps(body, (-2, 6, 6)) == {"LayerNormalization": 1, **expected}


def test_rms_normalization(steps):
    body = "q = Mul(x, x) v = ReduceMean(q, <2;>) e = Add(v, <1e-6>) r = Sqrt(e) n = Div(x, r)"
    assert steps(f"{body} y = Mul(n, W[6])", (-2, -3, 6)) == {"RMSNormalization": 1}


@pytest.mark.parametrize(
    "body",
    [
        layer_norm("1"),
        layer_norm("1,2", variance_axes="2"),
        layer_norm(square="Pow(d, <4>)"),
        layer_norm(square="Mul(x, x)"),
        layer_norm(tail="y = Div(r, d)"),
        layer_norm(tail="y = Div(x, r)"),
        layer_norm(tail="i = Div(<2>, r) y = Mul(d, i)"),
    ],
)
def test_near_misses_of_layer_normalization(steps, body):
    assert "LayerNormalization" not in steps(body, (-2, 6, 6))


CONV = "k = Conv<pads=[1,1,1,1]>(x, W[4,4,3,3])"
NORM = "BatchNormalization(k, W[4], W[4], W[4], W[4])"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"{CONV} n = {NORM} y = Relu(n)", {}),
        (f"k = ConvTranspose<group=2, strides=[2,2]>(x, W[4,2,3,3], W[4]) y = {NORM}", {}),
        (f"{CONV} s = Mul(W[4,1,1], k) t = Add(s, <2>) y = Sigmoid(t)", {}),
        ("p = Pad(x, <0,0,1,0,0,0,2,1;>) y = Conv<pads=[1,0,0,0]>(p, W[3,4,2,2])", {}),
        (f"{CONV} j = Conv(k, W[4,4,1,1]) s = Add(k, j) y = Relu(s)", {"Conv": 2}),
        (f"{CONV} n = {NORM} y = Mul(n, <3>)", {}),
        (f"k = Conv(x, W[4,4,1,1]) n = {NORM} y = Sub(k, n)", {"Mul": 1, "Add": 1, "Sub": 1}),
        (f"{CONV} y = Mul(k, W[4])", {"Mul": 1}),
        (f"{CONV} y = Mul(k, <inf>)", {"Mul": 1}),
        (f"{CONV} n = Mul(k, <2>) y = Max(n, k)", {"Mul": 1, "Max": 1}),
        (f"{CONV} r = Relu(k) y = Add(r, W[4,1,1])", {"Add": 1}),
        (f"{CONV} r = Relu(k) y = Tanh(r)", {"Tanh": 1}),
        ("p = Pad(x, <0,0,1,0,0,0,2,1;>, <1>) y = Conv(p, W[3,4,2,2])", {"Pad": 1}),
        ('p = Pad<mode="edge">(x, <0,0,1,0,0,0,2,1;>) y = Conv(p, W[3,4,2,2])', {"Pad": 1}),
        ("p = Pad(x, <0,1,0,0,0,0,0,0;>) y = Conv(p, W[3,5,2,2])", {"Pad": 1}),
        ("p = Pad(x, <0,0,-1,0,0,0,0,0;>) y = Conv(p, W[3,4,2,2])", {"Pad": 1}),
    ],
)
def test_what_a_convolution_absorbs(steps, body, expected):
    assert steps(body, (-2, 4, -5, 4)) == {"Conv": 1, "Transpose": 1, **expected}


def test_padding_stays_apart_from_an_average(steps):
    assert "Pad" in steps("p = Pad(x, <0,0,1,1,0,0,1,1;>) y = AveragePool<kernel_shape=[3,3]>(p)")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("m = MatMul(x, W[6,6]) b = Add(W[6], m) r = Add(b, x) y = Gelu(r)", {}),
        ("m = Gemm<transB=1>(x, W[6,6], W[1,6]) y = Add(x, m)", {}),
        ("t = Transpose<perm=[0,1]>(x) m = MatMul(t, W[6,5]) y = Add(m, W[5])", {}),
        ("m = MatMul(x, W[6,6]) y = Add(m, W[1,1,6])", {"Add": 1}),
        ("m = MatMul(x, W[6,1]) y = Add(m, x)", {"Add": 1}),
        ("m = MatMul(x, W[6,6]) y = Add(m, m)", {"Add": 1}),
        ("m = MatMul(x, W[6,6]) r = Relu(m) y = Add(r, x)", {"Add": 1}),
    ],
)
def test_what_a_matrix_product_absorbs(steps, body, expected):
    assert steps(body, (-6, 6)) == {"Linear": 1, **expected}


def test_an_output_of_the_graph_is_not_absorbed(steps):
    assert steps("m = MatMul(x, W[6,6]) y = Relu(m)", (-3, 6), "y, m") == {"Linear": 1, "Relu": 1}


def test_a_region_stays_channels_last(steps):
    body = f"""{CONV} p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(k)
        u = Resize(p, "", "", <2,4,5,6;>) j = Concat<axis=1>(u, k)
        a, b = Split<axis=-3, num_outputs=2>(j) g = GlobalAveragePool(a) s = Mul(b, g)
        l = Slice(s, <1;>, <4;>, <2;>) d = Pad<mode="reflect">(l, <0,0,1,0,0,0,0,2;>)
        e = PRelu(d, W[4,1,1]) y = ReduceMax<keepdims=0>(e, <2,3;>)"""
    assert "Transpose" not in steps(body)


def test_a_region_ends_at_the_models_own_transpose(steps):
    body = """k = Conv(x, W[6,4,1]) t = Transpose<perm=[0,2,1]>(k) m = MatMul(t, W[6,6])
        r = Add(t, m) y = LayerNormalization(r, W[6])"""
    assert steps(body, (-2, 4, -5)) == {"Conv": 1, "Linear": 1, "LayerNormalization": 1}


def test_shape_arithmetic_dissolves(steps):
    body = """s = Shape(x) n = Slice(s, <0;>, <2;>) r = Gather(s, <2;>) h = Div(r, <3;>)
        t = Concat<axis=0>(n, <3;>, h) v = Reshape(x, t) y = Relu(v)"""
    assert steps(body, (-2, -5, 12)) == {"Reshape": 1, "Relu": 1}


def test_repeated_work_is_done_once(steps):
    assert steps("a = Mul(x, <3>) b = Mul(x, <3>) y = Sub(a, b)") == {"Mul": 1, "Sub": 1}
    assert steps("a = Elu(x) b = Elu<alpha=2.0>(x) y = Sub(a, b)") == {"Elu": 2, "Sub": 1}


def test_transposes_merge(steps):
    there = "t = Transpose<perm=[1,2,3,0]>(x)"
    assert steps(f"{there} u = Transpose<perm=[3,0,1,2]>(t) y = Neg(u)") == {"Neg": 1}
    assert steps(f"{there} y = Transpose(t)") == {"Transpose": 1}


def test_only_steps_that_change_nothing_are_dropped(steps):
    assert steps("i = Cast<to=1>(x) r = Reciprocal(i) y = Mul(x, r)") == {"Reciprocal": 1, "Mul": 1}
    assert steps("i = Cast<to=6>(x) y = Cast<to=9>(i)") == {"Cast": 2}
    assert steps("y = Slice(x, <0;>, <99;>, <1;>)") == {}
    assert steps("y = Slice(x, <-1;>, <-99;>, <1;>, <-1;>)") == {"Slice": 1}


def test_a_decided_if_is_inlined(steps):
    body = """s = Shape(x) n = Gather(s, <1;>) same = Equal(n, <4;>)
        y = If(same) <then_branch = a () => (t) { t = Neg(x) },
                      else_branch = b () => (f) { f = Abs(x) }>"""
    assert steps(body) == {"Neg": 1}
    assert "If" in steps(body, (2, -4))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int32, np.int64])
@pytest.mark.parametrize(("low", "high"), [(-3, 2), (1, 2), (-3, -1)])
def test_relu_then_clip_in_any_type(dtype, low, high):
    x = np.arange(-4, 5).astype(dtype)
    nodes = [
        onnx.helper.make_node("Relu", ["x"], ["r"]),
        onnx.helper.make_node("Clip", ["r", "low", "high"], ["y"]),
    ]
    bounds = {"low": np.array(low, dtype), "high": np.array(high, dtype)}
    model = make_model(nodes, {"x": x}, ["y"], bounds)
    for level in LEVELS:
        assert_matches(session(model, level).run(None, {"x": x}), [x.clip(0).clip(low, high)])
