"""Convolutions and pooling, against onnxruntime and the reference evaluator."""

import numpy as np
import pytest
from harness import LEVELS, check, make_model, node_model, normal, onnxruntime_oracle, run, session
from onnx import helper

from ferrule import Fail, InvalidGraph


def draw_window(rng, rank, most_kernel=4):
    kernel = rng.integers(1, most_kernel + 1, rank)
    dilations = rng.choice([1, 1, 2], rank)
    sizes = (kernel - 1) * dilations + rng.integers(1, [0, 40, 14, 5][rank], rank)
    attrs = {
        "kernel_shape": kernel.tolist(),
        "strides": rng.choice([1, 1, 2, 3], rank).tolist(),
        "dilations": dilations.tolist(),
        "pads": rng.integers(0, np.tile(kernel, 2)).tolist(),
    }
    return attrs, sizes


def check_with_double(op, inputs, attrs):
    """onnxruntime has no double convolution, so its float32 answer serves both."""
    (expected,) = onnxruntime_oracle(*node_model(op, inputs, attrs))
    check(op, inputs, attrs, expected=[expected], atol=1e-4)
    doubles = [x if x is None else x.astype(np.float64) for x in inputs]
    check(op, doubles, attrs, expected=[expected.astype(np.float64)], atol=1e-4)


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_dense_and_grouped(op, seed):
    rng = np.random.default_rng(seed)
    attrs, sizes = draw_window(rng, seed % 3 + 1)
    groups = attrs["group"] = int(rng.choice([1, 1, 2, 3]))
    inputs, outputs = rng.choice([1, 2, 3, 8, 17], 2)
    channels = (outputs * groups, inputs)
    if op == "ConvTranspose":
        channels = (inputs * groups, outputs)
        attrs["output_padding"] = rng.integers(0, attrs["strides"]).tolist()
    x = normal(rng, rng.integers(1, 3), inputs * groups, *sizes)
    w = normal(rng, *channels, *attrs["kernel_shape"])
    check_with_double(op, [x, w, normal(rng, outputs * groups) if seed % 2 else None], attrs)


@pytest.mark.parametrize("width", [1, 2, 3, 5, 7, 9])
@pytest.mark.parametrize("stride", [1, 2, 3])
@pytest.mark.parametrize(("channels", "repeats"), [(3, 1), (8, 1), (21, 1), (6, 3)])
def test_depthwise(width, stride, channels, repeats):
    rng = np.random.default_rng(width)
    kernel = [width] if channels == 8 else [3, width]
    x = normal(rng, 2, channels, *[19] * len(kernel))
    w, bias = normal(rng, channels * repeats, 1, *kernel), normal(rng, channels * repeats)
    attrs = {"group": channels, "strides": [stride] * len(kernel), "pads": [4] * 2 * len(kernel)}
    check("Conv", [x, w, bias], attrs, expected=onnxruntime_oracle, atol=1e-5)


def test_deep_sums_and_many_taps():
    rng = np.random.default_rng(0)
    for x_shape, w_shape, attrs in [
        ((1, 300, 9, 9), (40, 300, 3, 3), {"pads": [1] * 4}),
        ((1, 4, 200), (20, 4, 50), {"dilations": [2]}),
    ]:
        inputs = [normal(rng, *x_shape), normal(rng, *w_shape)]
        check("Conv", inputs, attrs, expected=onnxruntime_oracle, atol=5e-4)


@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER", "VALID"])
@pytest.mark.parametrize("stride", [1, 2, 3])
def test_auto_pad_with_dilation(auto_pad, stride):
    rng = np.random.default_rng(0)
    x, w = normal(rng, 1, 2, 11), normal(rng, 3, 2, 4)
    total = 0 if auto_pad == "VALID" else (-(-11 // stride) - 1) * stride + 10 - 11
    first = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
    attrs = {"dilations": [3], "strides": [stride]}
    explicit = node_model("Conv", [x, w], {**attrs, "pads": [first, total - first]})
    check("Conv", [x, w], {**attrs, "auto_pad": auto_pad}, expected=onnxruntime_oracle(*explicit))


@pytest.mark.parametrize(
    "attrs", [{"auto_pad": "SAME_UPPER"}, {"auto_pad": "SAME_LOWER"}, {"output_shape": [8, 11]}]
)
def test_transposed_output_sizes(attrs):
    rng = np.random.default_rng(0)
    inputs = [normal(rng, 1, 2, 4, 5), normal(rng, 2, 3, 3, 3)]
    check_with_double("ConvTranspose", inputs, {**attrs, "strides": [2, 2]})


def test_empty_batch_and_no_input_channels():
    bias = np.array([1, 2], np.float32)
    empty = [np.zeros((0, 3, 5), np.float32), np.ones((2, 3, 2), np.float32), bias]
    check("Conv", empty, expected=[np.zeros((0, 2, 4), np.float32)])
    no_channels = [np.zeros((1, 0, 5), np.float32), np.ones((2, 0, 2), np.float32), bias]
    check("Conv", no_channels, expected=[np.tile(bias[:, None], (1, 1, 4))])


def test_float16():
    rng = np.random.default_rng(0)
    inputs = [normal(rng, *shape, dtype=np.float16) for shape in [(1, 4, 6, 6), (5, 4, 3, 3), (5,)]]
    (wide,) = run("Conv", [x.astype(np.float32) for x in inputs])
    check("Conv", inputs, expected=[wide.astype(np.float16)], rtol=0, atol=0)


@pytest.mark.parametrize(
    ("w_shape", "attrs", "error", "message"),
    [
        ((4, 2, 3, 3), {}, Fail, "do not fit 3 input channels"),
        ((4, 3, 3), {}, Fail, "must have one rank"),
        ((4, 3, 9, 9), {}, Fail, "too small for the window"),
        ((4, 3, 3, 3), {"strides": [1]}, Fail, "'strides' has 1 numbers"),
        ((4, 3, 3, 3), {"strides": [0, 1]}, InvalidGraph, "'strides' must hold numbers from 1"),
        ((4, 3, 3, 3), {"kernel_shape": [2, 2]}, Fail, "kernel_shape has 2"),
        ((4, 3, 3, 3), {"group": 0}, InvalidGraph, "'group' must be from 1"),
        ((4, 3, 3, 3), {"colour": 1}, InvalidGraph, "'colour' is not known"),
    ],
)
def test_bad_convolutions(w_shape, attrs, error, message):
    with pytest.raises(error, match=message):
        run("Conv", [np.zeros((1, 3, 5, 5), np.float32), np.zeros(w_shape, np.float32)], attrs)


@pytest.mark.parametrize("seed", range(36))
@pytest.mark.parametrize("op", ["MaxPool", "AveragePool", "LpPool"])
def test_pooling(op, seed):
    rng = np.random.default_rng(seed)
    attrs, sizes = draw_window(rng, seed % 3 + 1, most_kernel=3)
    attrs["ceil_mode"] = seed % 2
    outputs = 1
    if op == "AveragePool":
        attrs["count_include_pad"] = seed // 2 % 2
    elif op == "LpPool":
        attrs["p"] = seed % 4 + 1
    elif seed % 4 < 2:
        outputs, attrs["storage_order"] = 2, seed // 4 % 2
    x = normal(rng, 2, rng.choice([1, 3, 8, 43]), *sizes)
    check(op, [x], attrs, outputs=outputs, opset=22, expected=onnxruntime_oracle)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.float16, np.float64])
def test_max_pool_types(dtype):
    x = np.random.default_rng(0).integers(-128, 128, (1, 3, 6, 6)).astype(dtype)
    attrs = {"kernel_shape": [3, 3], "pads": [1] * 4}
    check("MaxPool", [x], attrs, expected=onnxruntime_oracle)


@pytest.mark.parametrize("shape", [(2, 3, 7), (1, 20, 5, 6), (2, 2, 3, 4, 5)])
def test_global_pools(shape):
    x = normal(np.random.default_rng(0), *shape)
    over = {"axis": tuple(range(2, len(shape))), "keepdims": True}
    check("GlobalAveragePool", [x], expected=[x.mean(**over)])
    check("GlobalMaxPool", [x], expected=[x.max(**over)])
    for p in (1, 2, 3):
        check("GlobalLpPool", [x], {"p": p}, expected=[(np.abs(x) ** p).sum(**over) ** (1 / p)])


def winograd_case(seed):
    rng = np.random.default_rng(seed)
    inputs, outputs = rng.choice([32, 37, 64], 2)
    x = normal(rng, rng.integers(1, 4), inputs, *rng.integers(12, 45, 2))
    w = normal(rng, outputs, inputs, 3, 3) / np.float32(3 * inputs**0.5)
    return [x, w, normal(rng, outputs)], {"pads": rng.integers(0, 3, 4).tolist()}


def volume_case(seed):
    rng = np.random.default_rng(seed)
    (x, w, bias), attrs = winograd_case(seed)
    taps, (top, left, bottom, right) = seed % 3 + 1, attrs["pads"]
    x = normal(rng, 2, x.shape[1], 5, 20, 23)
    w = normal(rng, *w.shape[:2], taps, 3, 3) / np.float32(3 * (taps * x.shape[1]) ** 0.5)
    return [x, w, bias], {
        "pads": [seed % 2, top, left, seed // 4 % 3, bottom, right],
        "strides": [seed // 2 % 2 + 1, 1, 1],
        "dilations": [seed // 8 + 1, 1, 1],
    }


def line_case(seed):
    """A filter along one axis of up to three, with every way of cutting its taps into pieces."""
    rng = np.random.default_rng(seed)
    rank, taps = seed % 3 + 1, [3, 4, 5, 6, 7, 9, 11, 13][seed % 8]
    axis, (inputs, outputs) = rng.integers(rank), rng.choice([96, 131, 160], 2)

    def along(value, otherwise):
        return [int(value if each == axis else otherwise) for each in range(rank)]

    x = normal(rng, rng.integers(1, 3), inputs, *along(rng.integers(300, 400), 2))
    w = normal(rng, outputs, inputs, *along(taps, 1)) / np.float32((taps * inputs) ** 0.5)
    pads = along(rng.integers(taps), 0) + along(rng.integers(taps), 0)
    return [x, w, normal(rng, outputs)], {"pads": pads, "dilations": along(rng.integers(1, 6), 1)}


@pytest.mark.parametrize("case", [winograd_case, volume_case, line_case])
@pytest.mark.parametrize("seed", range(16))
def test_winograd(case, seed):
    model, feeds = node_model("Conv", *case(seed), fed=1)
    (direct,) = session(model, LEVELS[0]).run(None, feeds)
    (fast,) = session(model).run(None, feeds)
    assert 0 < np.linalg.norm(fast - direct) / np.linalg.norm(direct) < 2e-6
    np.testing.assert_array_equal(session(model, threads=3).run(None, feeds)[0], fast)


@pytest.mark.parametrize("value", [np.inf, np.nan])
@pytest.mark.parametrize("case", [winograd_case, line_case])
def test_winograd_does_not_spread_what_is_not_finite(case, value):
    inputs, attrs = case(0)
    inputs[0][0, 3].flat[100] = value
    check("Conv", inputs, attrs, expected=onnxruntime_oracle, atol=1e-5)


@pytest.mark.parametrize("seed", range(16))
def test_large_images_are_read_without_a_padded_copy(seed):
    rng = np.random.default_rng(seed)
    attrs, _ = draw_window(rng, 2)
    attrs["pads"][seed % 4] += 2
    x = normal(rng, 2, 3, 70, 90)
    w = normal(rng, 5, 3, *attrs["kernel_shape"])
    (expected,) = onnxruntime_oracle(*node_model("Conv", [x, w], attrs))
    nodes = [
        helper.make_node("Transpose", ["x"], ["image"], perm=[0, 3, 1, 2]),
        helper.make_node("Conv", ["image", "w"], ["y"], **attrs),
    ]
    feeds = {"x": x.transpose(0, 2, 3, 1).copy()}
    (found,) = session(make_model(nodes, feeds, ["y"], {"w": w}), threads=2).run(None, feeds)
    np.testing.assert_allclose(found, expected, atol=2e-5)


@pytest.mark.parametrize("seed", range(24))
def test_windows_that_lie_mostly_in_the_padding(seed):
    rng = np.random.default_rng(seed)
    kernel, dilations = rng.integers(2, 5, 2), rng.integers(4, 30, 2)
    attrs = {
        "dilations": dilations.tolist(),
        "pads": (np.tile(kernel * dilations // 2, 2) + rng.integers(0, 9, 4)).tolist(),
        "strides": rng.integers(1, 4, 2).tolist(),
    }
    inputs = [normal(rng, 2, 40, 21, 17), normal(rng, 48, 40, *kernel) / 8, normal(rng, 48)]
    check("Conv", inputs, attrs, expected=onnxruntime_oracle, atol=1e-5)


@pytest.mark.parametrize("seed", range(36))
def test_transposed_windows_that_abut(seed):
    """Their phases are merged, unless the last axis is cropped, extended or dilated."""
    rng = np.random.default_rng(seed)
    rank, width, outputs = seed % 3 + 1, int(rng.integers(2, 5)), int(rng.choice([1, 5, 24]))
    kernel, zeros = [*rng.integers(1, 4, rank - 1).tolist(), width], [0] * (rank - 1)
    attrs = {"strides": [*(int(rng.integers(1, size + 1)) for size in kernel[:-1]), width]}
    attrs |= [
        {},
        {"auto_pad": "SAME_LOWER"},
        {"pads": [*zeros, 1, *zeros, 0]},
        {"pads": [*zeros, 0, *zeros, 1]},
        {"output_padding": [*zeros, 1]},
        {"dilations": [1] * (rank - 1) + [2]},
    ][seed // 6]
    channels = 6 + seed % 2
    x, w = normal(rng, 2, channels, *[5] * rank), normal(rng, channels, outputs, *kernel)
    inputs = [x, w, normal(rng, outputs)]
    check("ConvTranspose", inputs, attrs, expected=onnxruntime_oracle, atol=1e-5)


@pytest.mark.parametrize("seed", range(24))
def test_max_pool_of_wide_planes(seed):
    rng = np.random.default_rng(seed)
    attrs, _ = draw_window(rng, 2)
    x = normal(rng, 2, 3, rng.integers(8, 14), rng.integers(60, 90))
    check("MaxPool", [x], {**attrs, "ceil_mode": seed % 2}, opset=22, expected=onnxruntime_oracle)
