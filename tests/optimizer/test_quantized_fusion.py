"""Quantised graphs run on integer kernels. With scales that are powers of two nothing rounds but
the quantisers, so they must give the very bytes of the graph as it is written."""

import ml_dtypes
import numpy as np
import pytest
from harness import LEVELS, make_model, normal, onnxruntime_oracle, session
from onnx import TensorProto, helper
from quantizing import draw_byte_type, draw_integers

import ferrule

INTEGER_PRODUCTS = {"IntegerConv", "IntegerMatMul"}


class Graph:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.nodes, self.feeds, self.constants = [], {}, {}

    def add(self, op, *inputs, **attrs):
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.nodes.append(helper.make_node(op, names, [f"v{len(self.nodes)}"], **attrs))
        return self.nodes[-1].output[0]

    def constant(self, array):
        self.constants[name := f"c{len(self.constants)}"] = np.asarray(array)
        return name

    def feed(self, array):
        self.feeds[name := f"x{len(self.feeds)}"] = array
        return name

    def scaling(self, exponent, dtype):
        return np.float32(2.0**exponent), draw_integers(self.rng, [], dtype)

    def input(self, shape, dtype):
        data = self.feed(draw_integers(self.rng, shape, dtype))
        return self.add("DequantizeLinear", data, *self.scaling(-4, dtype))

    def weights(self, shape, axis):
        dtype = draw_byte_type(self.rng)
        each = [shape[axis]] if self.rng.integers(2) else []
        scales = (2.0 ** self.rng.integers(-7, -5, each)).astype(np.float32)
        zero_points = draw_integers(self.rng, each, dtype) * dtype(self.rng.integers(2))
        data = draw_integers(self.rng, shape, dtype)
        return self.add("DequantizeLinear", data, scales, zero_points, axis=axis)

    def bias(self, count):
        data = self.rng.integers(-9999, 9999, count).astype(np.int32)
        return self.add("DequantizeLinear", data, np.float32(2.0**-10))

    def maybe_clamp(self, x):
        choice = self.rng.integers(3)
        if choice == 2:
            return self.add("Clip", x, np.float32(-3.3), np.float32(6))
        return self.add("Relu", x) if choice else x

    def round_trip(self, x, scaling):
        return self.add("DequantizeLinear", self.add("QuantizeLinear", x, *scaling), *scaling)

    def check(self, program_steps, *outputs):
        model = make_model(self.nodes, self.feeds, outputs, self.constants, {"com.microsoft": 1})
        expected = session(model, LEVELS[0]).run(None, self.feeds)
        for threads in 1, 3:
            found = session(model, threads=threads).run(None, self.feeds)
            for actual, wanted in zip(found, expected, strict=True):
                np.testing.assert_array_equal(actual, wanted, strict=True)
        return program_steps(model.SerializeToString())


@pytest.mark.parametrize("seed", range(24))
def test_a_residual_network_stays_in_bytes(program_steps, seed):
    g = Graph(seed)
    dtype, channels = draw_byte_type(g.rng), [6, 35, 70][seed % 3]
    groups = [1, channels][seed % 2]
    size = 1 if groups == 1 and channels > 6 else 3

    def layer(x, inputs, groups):
        w = g.weights([channels, inputs // groups, size, size], 0)
        y = g.add("Conv", x, w, g.bias(channels), group=groups, pads=[size // 2] * 4)
        return g.round_trip(g.maybe_clamp(y), g.scaling(-2, dtype))

    first = layer(g.input([2, 5, 9, 11], draw_byte_type(g.rng)), 5, 1)
    operands = g.rng.permutation([first, layer(first, channels, groups)]).tolist()
    scaling = g.scaling(-1, dtype)
    total = g.round_trip(g.maybe_clamp(g.add("Add", *operands)), scaling)
    pooled = g.add("MaxPool", total, kernel_shape=[3, 2], strides=[2, 1], pads=[1, 0, 1, 0])
    steps = g.check(program_steps, g.add("QuantizeLinear", pooled, *scaling))
    assert steps == {"IntegerConv": 2, "MaxPool": 1, "Transpose": 1}


@pytest.mark.parametrize("seed", range(24))
def test_products_of_dequantized_matrices(program_steps, seed):
    g = Graph(seed)
    rows, depth, columns = [1, 7, 130][seed % 3], int(g.rng.integers(1, 60)), [3, 97][seed % 2]
    dtype, kind = draw_byte_type(g.rng), seed // 6
    if kind == 0:
        y = g.add("MatMul", g.input([2, rows, depth], dtype), g.weights([depth, columns], 1))
    elif kind == 1:
        y = g.add("MatMul", g.input([2, rows, depth], dtype), g.input([2, depth, columns], np.int8))
    else:
        w = g.weights([columns, depth], 0) if kind == 2 else g.weights([depth, columns], 1)
        y = g.add("Gemm", g.input([rows, depth], dtype), w, g.bias(columns), transB=kind == 2)
    shape = [2, rows, columns][kind // 2 :]
    if g.rng.integers(2):
        y = g.add("Add", g.round_trip(y, g.scaling(-1, dtype)), g.input(shape, dtype))
        y = g.add("QuantizeLinear", g.maybe_clamp(y), *g.scaling(0, dtype))
    else:
        y = g.add("HardSwish", g.add("Add", y, g.feed(np.rint(normal(g.rng, *shape)))))
    assert g.check(program_steps, y) == {"IntegerMatMul": 1}


@pytest.mark.parametrize("seed", range(8))
def test_dynamic_quantization(program_steps, seed):
    g = Graph(seed)
    is_conv, columns = seed % 2, 40
    x = g.feed(normal(g.rng, *([1, 6, 8, 9] if is_conv else [2, 9, 33])))
    g.nodes.append(helper.make_node("DynamicQuantizeLinear", [x], ["q", "scale", "zero"]))
    dtype, each = draw_byte_type(g.rng), [] if is_conv or seed % 4 else [columns]
    w = draw_integers(g.rng, [columns, 6, 3, 3] if is_conv else [33, columns], dtype)
    operator = "ConvInteger" if is_conv else "MatMulInteger"
    sums = g.add(operator, "q", w, "zero", draw_integers(g.rng, each, dtype))
    scale = g.add("Mul", "scale", normal(g.rng, *each) / np.float32(100))
    y = g.add("Mul", g.add("Cast", sums, to=TensorProto.FLOAT), scale)
    y = g.add("Add", y, normal(g.rng, *([1, columns, 1, 1] if is_conv else [columns])))
    steps = g.check(program_steps, g.add("Gelu", y))
    assert len(steps.keys() & INTEGER_PRODUCTS) == 1
    assert not steps.keys() & {"Cast", "Add", "Gelu", "Chain"}


@pytest.mark.parametrize("operator", ["Add", "Mul", "Sigmoid", "LeakyRelu"])
def test_elementwise_operators_between_quantizers_are_one_step(program_steps, operator):
    g = Graph(0)
    inputs = [g.input([3, 50, 41], np.int8), g.input([50, 1], np.uint8)]
    y = g.add(operator, *inputs[: 1 + (operator in ("Add", "Mul"))])
    y = g.add("QuantizeLinear", y, np.float32(0.07), np.uint8(99))
    assert g.check(program_steps, y) == {"Chain": 1}


def test_qlinear_convolutions_take_their_sum(program_steps):
    g = Graph(0)

    def conv(x, scaling):
        w = draw_integers(g.rng, [8, 8, 1, 1], np.int8), np.float32(2**-7), np.int8(0)
        bias = g.rng.integers(-999, 999, 8).astype(np.int32)
        return g.add("QLinearConv", x, *scaling, *w, *scaling, bias), *scaling

    x = g.feed(draw_integers(g.rng, [1, 8, 5, 5], np.uint8))
    operands = *conv(x, g.scaling(-3, np.uint8)), *conv(x, g.scaling(-2, np.uint8))
    y = g.add("QLinearAdd", *operands, *g.scaling(-1, np.uint8), domain="com.microsoft")
    assert g.check(program_steps, y) == {"IntegerConv": 2, "Transpose": 1}


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4, np.int8, np.uint8])
@pytest.mark.parametrize("has_zero_point", [False, True])
@pytest.mark.parametrize(
    ("shape", "attrs", "operator"),
    [
        ([], {}, "MatMulNBits"),
        ([230], {}, "MatMulNBits"),
        ([10, 230], {"axis": 0, "block_size": 32}, "MatMulNBits"),
        ([13, 230], {"axis": 0, "block_size": 24}, "MatMul"),
        ([301, 8], {"axis": 1, "block_size": 32}, "MatMul"),
        ([301], {"axis": 0}, "MatMul"),
    ],
)
def test_weights_alone_stay_quantized(program_steps, dtype, has_zero_point, shape, attrs, operator):
    g = Graph(0)
    operands = [draw_integers(g.rng, [301, 230], dtype)]
    operands.append((2.0 ** g.rng.integers(-3, 0, shape)).astype(np.float32))
    operands += [draw_integers(g.rng, shape, dtype)] * has_zero_point
    x = g.feed(np.rint(normal(g.rng, 2 + 7 * has_zero_point, 301)))
    y = g.add("MatMul", x, g.add("DequantizeLinear", *operands, **attrs))
    assert g.check(program_steps, y) == {operator: 1}


def along_the_depth(g):
    w = draw_integers(g.rng, [8, 8], np.int8), (2.0 ** np.arange(-8, 0)).astype(np.float32)
    return g.add("MatMul", g.input([3, 8], np.uint8), g.add("DequantizeLinear", *w, axis=0))


def float_input(g):
    return g.add("MatMul", g.feed(np.rint(normal(g.rng, 3, 8))), g.weights([8, 8], 1))


def scaled_gemm(g):
    return g.add("Gemm", g.input([3, 8], np.uint8), g.weights([8, 8], 1), alpha=2.0)


def scales_by_row(g):
    a, b = (g.feed(draw_integers(g.rng, [8, 8], np.uint8)) for _ in "ab")
    sums = g.add("Cast", g.add("MatMulInteger", a, b), to=TensorProto.FLOAT)
    return g.add("Mul", sums, normal(g.rng, 8, 1))


@pytest.mark.parametrize("build", [along_the_depth, float_input, scaled_gemm, scales_by_row])
def test_near_misses(program_steps, build):
    g = Graph(0)
    steps = g.check(program_steps, build(g))
    assert not steps.keys() & INTEGER_PRODUCTS
    assert steps.get("DequantizeLinear", 0) <= 1, "the weights are widened once, at load"


def test_a_shared_result_and_other_scales_keep_their_quantizers(program_steps):
    g = Graph(0)
    y = g.add("MatMul", g.input([3, 8], np.uint8), g.weights([8, 8], 1))
    moved = g.add("Transpose", g.input([3, 8], np.uint8))
    outputs = [g.add("QuantizeLinear", each, *g.scaling(-1, np.uint8)) for each in (y, moved)]
    assert g.check(program_steps, y, *outputs)["QuantizeLinear"] == 2


@pytest.mark.parametrize("length", [0, 7])
def test_a_fed_bias_that_does_not_fit_is_refused(length):
    g = Graph(0)
    operands = g.feed(np.ones([2, 4], np.uint8)), np.ones([4, 3], np.int8), *np.float32([1, 1])
    bias = g.feed(np.ones(length, np.float32))
    y = g.add("MatMulIntegerToFloat", *operands, "", "", bias, domain="com.microsoft")
    model = make_model(g.nodes, g.feeds, [y], g.constants, {"com.microsoft": 1}, dynamic=True)
    with pytest.raises(ferrule.RuntimeException, match=r"must have one element or shape \[3\]"):
        session(model).run(None, g.feeds)


def test_a_saved_model_keeps_its_bytes(tmp_path):
    g = Graph(0)
    y = g.add("MatMul", g.input([3, 200], np.uint8), g.weights([200, 300], 1))
    options = ferrule.SessionOptions()
    options.optimized_model_filepath = str(saved := tmp_path / "saved.onnx")
    model = make_model(g.nodes, g.feeds, [y], g.constants)
    (found,) = ferrule.InferenceSession(model.SerializeToString(), options).run(None, g.feeds)
    assert saved.stat().st_size < 1.1 * 200 * 300
    np.testing.assert_allclose(found, onnxruntime_oracle(model, g.feeds)[0], rtol=1e-5, atol=1e-3)
