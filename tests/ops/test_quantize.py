"""The default domain's quantised operators."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from drawing import draw_axis, draw_shape, ints, seeded
from harness import (
    LEVELS,
    REFUSALS,
    check,
    make_model,
    normal,
    onnxruntime_oracle,
    run,
    session,
)
from onnx import helper
from quantizing import draw_byte_type, draw_integers, draw_scales, requantize

INTEGERS = [np.uint8, np.int8, np.uint16, np.int16]
INTEGERS += [ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2, ml_dtypes.uint2]
SMALL_FLOATS = [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e4m3fnuz, ml_dtypes.float4_e2m1fn]
SMALL_FLOATS += [ml_dtypes.float8_e5m2, ml_dtypes.float8_e5m2fnuz]
ONE = np.float32(1)


def draw_granularity(rng):
    """A tensor's shape, that of its parameters, and the attributes that connect them."""
    shape = draw_shape(rng, may_be_empty=False)
    shape[rng.integers(len(shape))] = int(rng.choice([3, 19, 1100]))
    axis, kind = draw_axis(rng, len(shape)), rng.integers(3)
    if kind == 0:
        return shape, [], {}
    if kind == 1:
        return shape, [shape[axis]], {"axis": axis}
    blocks, block_size = list(shape), int(rng.choice([2, 3, 16]))
    blocks[axis] = -(-shape[axis] // block_size)
    return shape, blocks, {"axis": axis, "block_size": block_size}


def draw_zero_points(rng, shape, dtype):
    return draw_integers(rng, shape, dtype) if dtype in INTEGERS else np.zeros(shape, dtype)


@pytest.mark.parametrize("dtype", INTEGERS + SMALL_FLOATS)
@pytest.mark.parametrize("rng", range(8), indirect=True)
def test_quantize_and_dequantize(rng, dtype):
    rng = np.random.default_rng([rng.integers(1000), *np.dtype(dtype).name.encode()])
    shape, parameters, attrs = draw_granularity(rng)
    wide = [np.float32, np.float32, np.float16, ml_dtypes.bfloat16][rng.integers(4)]
    scale = draw_scales(rng, parameters).astype(wide)
    inputs = [normal(rng, *shape, dtype=wide), scale, draw_zero_points(rng, parameters, dtype)]
    check("QuantizeLinear", inputs, attrs, opset=25, rtol=0, atol=0)
    inputs[0] = run("QuantizeLinear", inputs, attrs, opset=25)[0]
    check("DequantizeLinear", inputs, attrs, opset=25, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_ties_go_to_even_before_the_zero_point_and_extremes_saturate(dtype):
    x = np.array([-0.5, 0.5, -1.5, np.inf, 3e38, -np.inf, np.nan], np.float32)
    low, high = ml_dtypes.iinfo(dtype).min, ml_dtypes.iinfo(dtype).max
    expected = np.array([1, 1, max(-1, low), high, high, low, low]).astype(dtype)
    check("QuantizeLinear", [x, ONE, np.ones((), dtype)], opset=25, expected=[expected])


def test_precision_and_output_type():
    x, attrs = np.array([2049], np.float32), {"output_dtype": onnx.TensorProto.INT16}
    check("QuantizeLinear", [x, ONE], attrs, opset=23, expected=[np.int16([2049])])
    attrs["precision"] = onnx.TensorProto.FLOAT16
    check("QuantizeLinear", [x, ONE], attrs, opset=23, expected=[np.int16([2048])])


def test_float8_saturates_unless_told_not_to():
    inputs = [np.float32([1e6]), ONE, np.zeros((), ml_dtypes.float8_e5m2)]
    assert run("QuantizeLinear", inputs)[0] == 57344
    assert run("QuantizeLinear", inputs, {"saturate": 0})[0] == np.inf


def test_power_of_two_scales_and_int32_data():
    scale, attrs = np.array([0.25, 8], ml_dtypes.float8_e8m0fnu), {"output_dtype": 1, "axis": 0}
    inputs = [np.int32([100000, -3]), scale]
    check("DequantizeLinear", inputs, attrs, opset=24, expected=[np.float32([25000, -24])])


@pytest.mark.parametrize("opset", [10, 13, 19])
@pytest.mark.parametrize("shape", [(), (0, 3), (5,)])
def test_old_opsets_and_odd_shapes(opset, shape):
    x = np.full(shape, 7, np.float32)
    check("QuantizeLinear", [x, ONE], opset=opset, expected=[x.astype(np.uint8)])
    check("DequantizeLinear", [x.astype(np.int8), ONE], opset=opset, expected=[x])


@pytest.mark.parametrize("level", LEVELS)
def test_signed_bytes_without_a_zero_point_stay_signed_through_a_reshape(level):
    constants = {"q": np.int8([-128, -1, 0, 127]), "s": np.float32(0.5), "n": ints(2, 2)}
    nodes = [
        helper.make_node("DequantizeLinear", ["q", "s"], ["f"]),
        helper.make_node("Reshape", ["f", "n"], ["t"]),
        helper.make_node("Add", ["t", "x"], ["y"]),
    ]
    feeds = {"x": np.ones((2, 2), np.float32)}
    (y,) = session(make_model(nodes, feeds, ["y"], constants), level).run(None, feeds)
    assert y.tolist() == [[-63, 0.5], [1, 64.5]]


@pytest.mark.parametrize("count", [0, 1, 23, 70000])
@pytest.mark.parametrize(("spread", "shift"), [(1, 0), (1, 9), (1, -9), (0, 0)])
def test_dynamic_quantize(count, spread, shift):
    x = normal(np.random.default_rng(count), count) * spread + shift
    expected = onnxruntime_oracle if count else [x.astype(np.uint8), ONE, np.uint8(0)]
    check("DynamicQuantizeLinear", [x], outputs=3, expected=expected, rtol=0, atol=0)


def draw_operands(rng):
    """Two matrices or stacks, and the shapes of their parameters."""
    rows, depth, columns = (int(rng.choice([1, 2, 7, 16, 53, 131])) for _ in range(3))
    stacks = [([], []), ([3], []), ([], [2]), ([2, 1], [3]), ([5], [5])]
    a_stack, b_stack = stacks[rng.integers(len(stacks))]
    a = draw_integers(rng, [*a_stack, rows, depth], draw_byte_type(rng))
    b = draw_integers(rng, [*b_stack, depth, columns], draw_byte_type(rng))
    a_shape = [[], [1], [rows], [*a_stack, rows, 1]][rng.integers(4)]
    b_shape = [[], [1], [columns], [*b_stack, 1, columns]][rng.integers(4)]
    return a, b, a_shape, b_shape


def down_rows(parameter):
    return parameter[:, None] if parameter.ndim == 1 else parameter


@seeded
def test_matrix_products(rng):
    a, b, a_shape, b_shape = draw_operands(rng)
    a_zero, b_zero = draw_integers(rng, a_shape, a.dtype), draw_integers(rng, b_shape, b.dtype)
    sums = (a.astype(np.int32) - down_rows(a_zero)) @ (b.astype(np.int32) - b_zero)
    check("MatMulInteger", [a, b, a_zero, b_zero], expected=[sums])

    # Powers of two make the product of the scales exact.
    a_scale = np.asarray(2.0 ** rng.integers(-8, -5, a_shape), np.float32)
    b_scale, y_zero = draw_scales(rng, b_shape), draw_integers(rng, [], draw_byte_type(rng))
    inputs = [a, a_scale, a_zero, b, b_scale, b_zero, np.float32(0.5), y_zero]
    expected = requantize(sums, down_rows(a_scale) * b_scale * 2, y_zero)
    check("QLinearMatMul", inputs, opset=int(rng.choice([10, 21])), expected=[expected])


@pytest.mark.parametrize("weight", [127, -128])
def test_large_products_do_not_saturate(weight):
    a, b = np.full((7, 64), 255, np.uint8), np.full((64, 17), weight, np.int8)
    check("MatMulInteger", [a, b], expected=[np.full((7, 17), 64 * 255 * weight, np.int32)])


@pytest.mark.parametrize(
    ("a_shape", "b_shape"), [([5], [5]), ([2, 5], [5]), ([5], [3, 5, 2]), ([2, 0], [0, 3])]
)
def test_vectors_and_empty_sums(a_shape, b_shape):
    rng = np.random.default_rng(0)
    operands = [draw_integers(rng, shape, np.uint8) for shape in (a_shape, b_shape)]
    check("MatMulInteger", [*operands, np.uint8(3), np.uint8(200)])


def test_product_of_float8():
    a, b = (np.array(x, ml_dtypes.float8_e4m3fn) for x in ([[1, 2]], [[4], [-0.5]]))
    zero = np.zeros((), a.dtype)
    inputs = [a, np.float32(2), zero, b, ONE, zero, np.float32(4), zero]
    check("QLinearMatMul", inputs, expected=[np.array([[1.5]], a.dtype)])


@pytest.mark.parametrize("rng", range(60), indirect=True)
def test_convolutions(rng):
    rank, groups = int(rng.integers(1, 4)), int(rng.choice([1, 1, 2, 9, 43]))
    depth = 1 if groups > 2 else int(rng.choice([1, 3, 18]))
    channels = groups * int(rng.choice([1, 2] if groups > 2 else [1, 5, 70]))
    attrs = {name: rng.integers(1, 3, rank).tolist() for name in ("strides", "dilations")}
    attrs |= {"group": groups, "pads": rng.integers(0, 3, 2 * rank).tolist()}
    shape = [rng.integers(1, 3), groups * depth, *rng.integers(5, 8, rank)]
    x = draw_integers(rng, shape, draw_byte_type(rng))
    w = draw_integers(rng, [channels, depth, *rng.integers(1, 4, rank)], draw_byte_type(rng))
    w_shape, spatial = [channels] if rng.integers(2) else [], [1] * rank
    x_zero, w_zero = draw_integers(rng, [], x.dtype), draw_integers(rng, w_shape, w.dtype)
    if rng.integers(2):  # symmetric weights take a shorter path
        w_zero = np.full(w_shape, 128 if w.dtype == np.uint8 else 0, w.dtype)
    # These sums are small enough for float32 to hold them exactly.
    centred = [np.float32(x) - x_zero, np.float32(w) - w_zero.reshape(-1, 1, *spatial)]
    feeds = dict(zip("xw", centred, strict=True))
    model = make_model([helper.make_node("Conv", ["x", "w"], ["y"], **attrs)], feeds, ["y"])
    sums = onnxruntime_oracle(model, feeds)[0].astype(np.int32)
    check("ConvInteger", [x, w, x_zero, w_zero], attrs, expected=[sums])

    bias = rng.integers(-9000, 9000, channels).astype(np.int32)
    w_scale, y_zero = draw_scales(rng, w_shape), draw_integers(rng, [], draw_byte_type(rng))
    inputs = [x, np.float32(1 / 16), x_zero, w, w_scale, w_zero, np.float32(2), y_zero, bias]
    y = requantize(sums + bias.reshape(-1, *spatial), w_scale.reshape(-1, *spatial) / 32, y_zero)
    check("QLinearConv", inputs, attrs, expected=[y])
    inputs[0], y = (np.moveaxis(image, 1, -1).copy() for image in (x, y))
    attrs["channels_last"] = 1
    check("QLinearConv", inputs, attrs, domain="com.microsoft", opset=1, expected=[y])


@pytest.mark.parametrize("scale_shape", [[], [4]])
def test_a_chain_of_quantised_layers_keeps_its_answer_with_the_channels_last(scale_shape):
    rng = np.random.default_rng(0)
    constants = {"s": np.float32(0.05), "z": np.int8(3), "t": draw_scales(rng, scale_shape)}
    constants["w"] = draw_integers(rng, [4, 4, 1, 1], np.int8) // 16
    nodes = [
        helper.make_node("QLinearConv", ["x", *"szwszsz"], ["a"], pads=[1, 0, 0, 2]),
        helper.make_node("DequantizeLinear", ["a", "t"], ["b"]),
        helper.make_node("DynamicQuantizeLinear", ["b"], ["c", "c_scale", "c_zero"]),
        helper.make_node("ConvInteger", ["c", "w", "c_zero"], ["y"]),
    ]
    feeds = {"x": draw_integers(rng, [2, 4, 3, 5], np.int8)}
    model = make_model(nodes, feeds, ["y"], constants)
    np.testing.assert_array_equal(*(session(model, level).run(None, feeds) for level in LEVELS))


def bytes_of(*shape):
    return np.ones(shape, np.uint8)


def floats_of(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "message"),
    [
        ("QuantizeLinear", [floats_of(2, 3), floats_of(2)], {}, r"one element or shape \[3\]"),
        ("QuantizeLinear", [floats_of(2, 3), floats_of(2)], {"axis": 2}, "axis"),
        ("QuantizeLinear", [floats_of(2, 3), floats_of(3), bytes_of(2)], {}, "one shape"),
        ("QuantizeLinear", [floats_of(2), ONE], {"output_dtype": 1}, "cannot be float"),
        ("QuantizeLinear", [floats_of(2), ONE, bytes_of()], {"output_dtype": 3}, "uint8"),
        ("DequantizeLinear", [bytes_of(2, 9), floats_of(2, 2)], {"block_size": 4}, r"\[2,3\]"),
        ("DequantizeLinear", [bytes_of(2), ONE, np.int8(0)], {}, "int8"),
        ("MatMulInteger", [bytes_of(2, 3), bytes_of(4, 2)], {}, "cannot be multiplied"),
        ("MatMulInteger", [bytes_of(2, 3), bytes_of(3, 2), bytes_of(1, 3)], {}, "per row"),
        ("ConvInteger", [bytes_of(1, 2, 3), bytes_of(4, 2, 1), None, bytes_of(2)], {}, r"\[4\]"),
    ],
)
def test_bad_nodes_are_refused(op, inputs, attrs, message):
    for dynamic in False, True:
        with pytest.raises(REFUSALS, match=message):
            run(op, inputs, attrs, opset=23, dynamic=dynamic)
