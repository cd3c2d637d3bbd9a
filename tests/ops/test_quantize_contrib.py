"""com.microsoft's quantised operators, against onnxruntime.

Its products of uint8 and int8 saturate on some CPUs, so signed weights here have 7 bits."""

import ml_dtypes
import numpy as np
import pytest
from drawing import ints, seeded
from harness import REFUSALS, check, node_model, normal, onnxruntime_oracle, run
from quantizing import draw_byte_type, draw_integers, draw_scales

MICROSOFT = {"domain": "com.microsoft", "opset": 1}
few_seeds = pytest.mark.parametrize("rng", range(8), indirect=True)


def agree(op, inputs, attrs=None, expected=onnxruntime_oracle, **options):
    check(op, inputs, attrs, expected=expected, **MICROSOFT, **options)


def agree_within_a_step(op, inputs, attrs=None):
    """Results near a tie depend on the order in which the scales are applied."""
    (expected,) = onnxruntime_oracle(*node_model(op, inputs, attrs, **MICROSOFT))
    (found,) = run(op, inputs, attrs, **MICROSOFT)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    differences = np.abs(found.astype(int) - expected)
    assert differences.max() <= 1
    assert differences.sum() <= 1 + differences.size // 100
    agree(op, inputs, attrs, expected=[found])


def parameters(rng, dtype, shape=()):
    return [draw_scales(rng, shape), draw_integers(rng, shape, dtype)]


def quantized(rng, shape, dtype):
    return [draw_integers(rng, shape, dtype), *parameters(rng, dtype)]


def weights(rng, *shape, per=()):
    dtype = draw_byte_type(rng)
    w, zero_point = (draw_integers(rng, s, dtype) // 2 for s in (shape, per))
    return [w, draw_scales(rng, per) / np.float32(10), np.asarray(zero_point)]


@pytest.mark.parametrize("dtype", [np.int8, np.uint16])
def test_quantize_and_dequantize(dtype):
    rng = np.random.default_rng(0)
    agree("QuantizeLinear", [normal(rng, 2, 3, 9), *parameters(rng, dtype, [3])], {"axis": 1})
    agree("DequantizeLinear", quantized(rng, [2, 9], dtype))


@few_seeds
def test_products_that_give_floats(rng):
    b, b_scale, b_zero = weights(rng, 37, 21, per=[21] if rng.integers(2) else [])
    a, a_scale, a_zero = quantized(rng, [2, 5, 37], np.uint8)
    bias = normal(rng, 21) if rng.integers(2) else None
    agree("MatMulIntegerToFloat", [a, b, a_scale, b_scale, a_zero, b_zero, bias], atol=1e-5)
    agree("MatMulIntegerToFloat", [a, b, b_scale, a_scale, a_zero, b_zero, bias], atol=1e-5)
    agree("DynamicQuantizeMatMul", [normal(rng, 2, 5, 37), b, b_scale, b_zero, bias], atol=1e-5)


@seeded
def test_gemm(rng):
    attrs = {"transA": int(rng.integers(2)), "transB": int(rng.integers(2)), "alpha": 0.5}
    a = quantized(rng, [19, 5] if attrs["transA"] else [5, 19], np.uint8)
    b = weights(rng, *([11, 19] if attrs["transB"] else [19, 11]), per=[11])
    shape = [[], [11], [5, 1], [1, 11], [5, 11]][rng.integers(5)]
    inputs = [*a, *b, np.asarray(rng.integers(-9000, 9000, shape), np.int32)]
    agree("QGemm", inputs, attrs)
    agree_within_a_step("QGemm", inputs + parameters(rng, np.uint8), attrs)


@few_seeds
def test_attention(rng):
    x, x_scale, x_zero = quantized(rng, [2, 5, 16], np.uint8)
    w, w_scale, w_zero = weights(rng, 16, 48, per=[48] if rng.integers(2) else [])
    inputs = [x, w, normal(rng, 48), x_scale, w_scale, np.int32([5, 3]), x_zero, w_zero]
    agree("QAttention", inputs, {"num_heads": 2}, rtol=1e-4, atol=1e-4)
    inputs[5:] = [None, x_zero, w_zero, normal(rng, 2, 2, 2, 3, 8)]
    attrs = {"num_heads": 2, "unidirectional": 1}
    agree("QAttention", inputs, attrs, outputs=2, rtol=1e-4, atol=1e-4)


@few_seeds
def test_lstm(rng):
    direction = ["forward", "reverse", "bidirectional"][rng.integers(3)]
    count, dtype = 1 + (direction == "bidirectional"), draw_byte_type(rng)
    w, r = (draw_integers(rng, [count, depth, 20], dtype) // 2 for depth in (7, 5))
    per = [count, 20] if rng.integers(2) else [count]
    zero = np.full(per, 64 if dtype is np.uint8 else 0, dtype)
    state = [normal(rng, count, 3, 5) for _ in "hc"]
    inputs = [normal(rng, 4, 3, 7), w, r, normal(rng, count, 40), None, *state, None]
    inputs += [draw_scales(rng, per) / 10, zero, draw_scales(rng, per) / 10, zero]
    attrs = {"hidden_size": 5, "direction": direction}
    agree("DynamicQuantizeLSTM", inputs, attrs, outputs=3, atol=1e-5)


@few_seeds
def test_elementwise(rng):
    dtype = draw_byte_type(rng)
    a, b = quantized(rng, [3, 4, 19], dtype), quantized(rng, [4, 1], dtype)
    y = parameters(rng, dtype)
    agree_within_a_step("QLinearAdd", a + b + y)
    agree_within_a_step("QLinearMul", a + b + y)
    agree_within_a_step("QLinearSigmoid", a + y)
    agree_within_a_step("QLinearLeakyRelu", a + y, {"alpha": 0.3})
    agree_within_a_step("QLinearWhere", [rng.random(19) < 0.5, *a, *b, *y])
    agree_within_a_step("QLinearConcat", y + a + quantized(rng, [3, 2, 19], dtype), {"axis": -2})


@pytest.mark.parametrize("opset", [11, 13])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_softmax(dtype, opset):
    x = quantized(np.random.default_rng(0), [3, 4, 5], dtype)
    y = [np.float32(1 / 256), dtype(np.iinfo(dtype).min)]
    agree_within_a_step("QLinearSoftmax", x + y, {"axis": 1, "opset": opset})


@few_seeds
def test_pooling(rng):
    dtype, layout = draw_byte_type(rng), {"channels_last": int(rng.integers(2))}
    inputs = quantized(rng, [2, 7, 8, 9], dtype) + parameters(rng, dtype)
    window = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 1]}
    agree_within_a_step("QLinearGlobalAveragePool", inputs, layout)
    counting = {"count_include_pad": int(rng.integers(2))}
    agree_within_a_step("QLinearAveragePool", inputs, window | layout | counting)
    agree("NhwcMaxPool", inputs[:1], window)


def test_without_zero_points_the_output_has_the_type_of_the_input():
    half = np.float32(0.5)
    inputs = [np.int8([-100, 3]), half, None, np.int8([-100, 4]), half, None, half]
    agree("QLinearAdd", inputs, expected=[np.int8([-128, 7])])


def test_mean():
    """onnxruntime has no kernel for this one."""
    inputs = [np.int8([[1, 3], [-9, -3]]), np.float32(2), np.int8(1), np.float32(0.5), np.int8(5)]
    agree("QLinearReduceMean", inputs, {"axes": [1], "keepdims": 0}, [np.int8([9, -23])])


@pytest.mark.parametrize("has_segments", [False, True])
@pytest.mark.parametrize("has_mask", [False, True])
def test_embedding(has_segments, has_mask):
    rng = np.random.default_rng(0)
    tables = [quantized(rng, shape, np.uint8) for shape in ([9, 8], [6, 8], [2, 8], [8], [8])]
    ids = [rng.integers(0, most, [2, 4]).astype(np.int32) for most in (9, 2)]
    if not has_segments:
        ids[1], tables[2] = None, [None] * 3
    data, scales, zero_points = zip(*tables, strict=True)
    mask = np.int32([[1, 1, 1, 0], [1, 0, 0, 0]]) if has_mask else None
    inputs = [*ids, *data, mask, *scales, *zero_points]
    agree("QEmbedLayerNormalization", inputs, {"epsilon": 1e-5}, outputs=2, atol=1e-5)


def pack(numbers, bits):
    """Into bytes along the last axis, which is padded."""
    padding = [(0, 0)] * (numbers.ndim - 1) + [(0, -numbers.shape[-1] % (8 // bits))]
    groups = np.pad(numbers, padding).reshape(*numbers.shape[:-1], -1, 8 // bits)
    return (groups << np.arange(0, 8, bits)).sum(-1).astype(np.uint8)


@pytest.mark.parametrize("rng", range(60), indirect=True)
def test_narrow_weights(rng):
    bits, size = int(rng.choice([2, 4, 8])), int(rng.choice([16, 32, 128]))
    depth, columns = int(rng.choice([5, 64, 100, 600])), int(rng.choice([1, 16, 75]))
    dtype, blocks = [np.float32, np.float32, np.float16][rng.integers(3)], -(-depth // size)
    a = normal(rng, *[[], [1], [2], [3, 5]][rng.integers(4)], depth, dtype=dtype)
    q = rng.integers(0, 2**bits, [columns, blocks, size])
    scales = (draw_scales(rng, [columns, blocks]) * 4 / 2**bits).astype(dtype)
    points, form = rng.integers(0, 2**bits, [columns, blocks]), rng.integers(3)
    points = [np.full_like(points, 2 ** (bits - 1)), points, (points + 0.5).astype(dtype)][form]
    is_shuffled, block_of = rng.random() < 0.25, np.arange(depth, dtype=np.int32) // size
    block_of = rng.permutation(block_of) if is_shuffled else block_of
    bias = normal(rng, columns, dtype=dtype) if rng.integers(2) else None
    centred = q.reshape(columns, -1)[:, :depth] - np.float64(points)[:, block_of]
    y = a @ (centred * scales[:, block_of]).T + (0 if bias is None else bias)
    given = pack(points, bits) if form == 1 else points if form else None
    inputs = [a, pack(q, bits), scales, given, block_of if is_shuffled else None, bias]
    attrs = {"K": depth, "N": columns, "bits": bits, "block_size": size}
    rtol = 1e-3 if dtype is np.float16 else 1e-5
    agree("MatMulNBits", inputs, attrs, [y.astype(dtype)], rtol=rtol, atol=2e-5)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("size", [16, 32, 128])
@pytest.mark.parametrize(("rows", "depth", "columns"), [(1, 256, 70), (9, 75, 3), (140, 96, 33)])
def test_rows_are_rounded_only_at_accuracy_level_4(bits, size, rows, depth, columns):
    rng, blocks = np.random.default_rng(bits + size), -(-depth // size)
    b = draw_integers(rng, [columns, blocks, size * bits // 8], np.uint8)
    zero_points = draw_integers(rng, columns * -(-blocks * bits // 8), np.uint8)
    weights = [b, draw_scales(rng, columns * blocks), zero_points if rows > 1 else None]
    attrs = {"K": depth, "N": columns, "bits": bits, "block_size": size}

    def product(a, level):
        inputs = [a, *weights, None, np.ones(columns, np.float32)]
        return run("MatMulNBits", inputs, attrs | {"accuracy_level": level}, **MICROSOFT)[0]

    # Whole numbers that reach 127 in every group lose nothing by the rounding.
    whole = rng.integers(-127, 128, (rows, depth)).astype(np.float32)
    whole[:, ::16] = rng.choice([-127, 127], whole[:, ::16].shape)
    expected = product(whole, 1)
    np.testing.assert_allclose(product(whole, 4), expected, atol=1e-5 * np.abs(expected).max())

    a = normal(rng, rows, depth) * 10.0 ** rng.integers(-2, 3, (rows, 1)).astype(np.float32)
    expected = product(a, 0)
    for level in 1, 2, 3:
        np.testing.assert_array_equal(product(a, level), expected)
    assert np.linalg.norm(product(a, 4) - expected) < 0.02 * np.linalg.norm(expected)
    for special in np.nan, np.inf:
        a[0, 5] = special
        assert np.isfinite(product(a, 4)).all(axis=1).tolist() == [False] + [True] * (rows - 1)


def nbits_node(**changes):
    rng = np.random.default_rng(0)
    inputs = {
        "a": normal(rng, 2, 48),
        "b": draw_integers(rng, [5, 3, 8], np.uint8),
        "scales": draw_scales(rng, [15]),
        "zero_points": draw_integers(rng, [10], np.uint8),
        "g_idx": None,
        "bias": normal(rng, 5),
    }
    attrs = {"K": 48, "N": 5, "bits": 4, "block_size": 16}
    for name, value in changes.items():
        (inputs if name in inputs else attrs)[name] = value
    return "MatMulNBits", list(inputs.values()), attrs


def test_narrow_weights_are_laid_out_as_in_onnxruntime():
    agree(*nbits_node(), atol=1e-5)


def test_empty_narrow_weights_give_the_bias():
    op, inputs, attrs = nbits_node(b=np.zeros([0, 3, 8], np.uint8))
    agree(op, inputs, attrs, [np.tile(inputs[-1], (2, 1))])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"K": 32}, "must have 32 columns"),
        ({"bits": 3}, "2, 4 or 8"),
        ({"block_size": 24}, "power of 2"),
        ({"b": np.zeros([5, 2, 8], np.uint8)}, "B must have 120 elements"),
        ({"scales": np.ones(14, np.float32)}, "scales must have 15"),
        ({"zero_points": np.zeros(8, np.uint8)}, "zero_points must have 10"),
        ({"g_idx": np.full(48, 3, np.int32)}, "there are 3 blocks"),
    ],
)
def test_bad_narrow_weights_are_refused(changes, message):
    for fed in None, 1:
        with pytest.raises(REFUSALS, match=message):
            run(*nbits_node(**changes), fed=fed, **MICROSOFT)


@pytest.mark.parametrize("quant_type", [0, 1])
@pytest.mark.parametrize(("depth", "columns"), [(7, 5), (530, 67)])
def test_bitsandbytes_weights(quant_type, depth, columns):
    rng, count = np.random.default_rng(0), depth * columns
    b = [draw_integers(rng, -(-count // 2), np.uint8), draw_scales(rng, -(-count // 16))]
    attrs = {"K": depth, "N": columns, "block_size": 16, "quant_type": quant_type}
    agree("MatMulBnb4", [normal(rng, 2, 3, depth), *b], attrs, atol=1e-5)
    (transposed,) = run("MatMulBnb4", [np.eye(depth, dtype=np.float32), *b], attrs, **MICROSOFT)
    a = normal(rng, 3, columns)
    agree("MatMulBnb4", [a, *b], attrs | {"transB": 0}, [a @ transposed.T], atol=1e-5)


def onnxruntime_on_constants(op, inputs, attrs):
    """Its Python interface cannot feed the narrowest types."""
    return onnxruntime_oracle(*node_model(op, inputs, attrs, fed=0, **MICROSOFT))


@seeded
def test_gather_from_bytes(rng):
    bits, length = int(rng.choice([2, 4, 8])), int(rng.choice([16, 48, 600]))
    blocks = [6, 2, -(-length // 16)]
    inputs = [pack(rng.integers(0, 2**bits, [6, 2, length]), bits), rng.integers(-6, 6, [2, 3])]
    inputs.append(draw_scales(rng, blocks).astype([np.float32, np.float16][rng.integers(2)]))
    inputs.append(pack(rng.integers(0, 2**bits, blocks), bits) if rng.integers(2) else None)
    agree("GatherBlockQuantized", inputs, {"bits": bits, "block_size": 16, "quantize_axis": 2})


@seeded
def test_gather_from_four_bits(rng):
    dtype, blocks = [ml_dtypes.int4, ml_dtypes.uint4][rng.integers(2)], [20, 3, 35]
    attrs = {name: int(rng.integers(3)) for name in ("gather_axis", "quantize_axis")}
    table = draw_integers(rng, blocks, dtype)
    blocks[attrs["quantize_axis"]] = -(-blocks[attrs["quantize_axis"]] // 16)
    points = draw_integers(rng, blocks, dtype) if rng.integers(2) else None
    node = "GatherBlockQuantized", [table, ints(2, -1), draw_scales(rng, blocks), points]
    attrs["block_size"] = 16
    agree(*node, attrs, onnxruntime_on_constants(*node, attrs))


def test_gather_from_float8_with_one_scale():
    inputs = [np.array([[1, 2], [3, -4]], ml_dtypes.float8_e4m3fn), ints(1), np.float32([[0.5]])]
    agree("GatherBlockQuantized", inputs, {"block_size": 0}, [np.float32([[1.5, -2]])])


@pytest.mark.parametrize(("index", "blocks", "message"), [(4, 2, "4"), (0, 1, r"shape \[4,2\]")])
def test_bad_gathers_are_refused(index, blocks, message):
    inputs = [np.zeros([4, 16], np.uint8), ints(index), np.ones([4, blocks], np.float32)]
    with pytest.raises(REFUSALS, match=message):
        run("GatherBlockQuantized", inputs, {"block_size": 16}, **MICROSOFT)
