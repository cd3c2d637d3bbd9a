"""GridSample, AffineGrid, DeformConv, Col2Im and MaxUnpool."""

import itertools

import numpy as np
import pytest
from harness import check, normal, onnxruntime_oracle, run

import ferrule

ERRORS = (ferrule.Fail, ferrule.InvalidArgument, ferrule.InvalidGraph, ferrule.RuntimeException)
PADDINGS = ["zeros", "border", "reflection"]


def ints(*values):
    return np.array(values, np.int64)


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("align", [0, 1])
@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_grid_sample(mode, padding, align, rank):
    rng = np.random.default_rng(rank)
    dtype = np.float64 if rank == 1 else np.float32
    x = normal(rng, 2, 2, *rng.integers(2, 5, rank), dtype=dtype)
    grid = normal(rng, 2, *[[11], [3, 3], [2, 1, 3]][rank - 1], rank, dtype=dtype) * 1.5
    attrs = {"mode": mode, "padding_mode": padding, "align_corners": align}
    check("GridSample", [x, grid], attrs, atol=1e-5)


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
def test_grid_sample_in_many_blocks_at_opset_16(mode):
    rng = np.random.default_rng(0)
    inputs = [normal(rng, 2, 70, 9, 12), normal(rng, 2, 31, 25, 2)]
    check("GridSample", inputs, {"mode": mode}, opset=16, expected=onnxruntime_oracle, atol=1e-4)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_grid_sample_far_outside(mode):
    grid = np.array([np.nan, np.inf, -np.inf, 1e30, -9], np.float32).reshape(1, 5, 1)
    x = np.full((1, 1, 3), np.inf, np.float32)
    check("GridSample", [x, grid], {"mode": mode}, expected=[0 * ones(1, 1, 5)])
    for padding, align, length in itertools.product(PADDINGS[1:], (0, 1), (1, 3)):
        attrs = {"mode": mode, "padding_mode": padding, "align_corners": align}
        np.testing.assert_allclose(run("GridSample", [ones(1, 1, length), grid], attrs)[0], 1, 1e-6)


def test_grid_sample_of_other_types():
    grid = np.array([[[-1], [0], [5]]], np.float16)
    attrs = {"mode": "nearest", "align_corners": 1}
    words = np.array([[["a", "b", "c"]]], object)
    check("GridSample", [words, grid], attrs, expected=[np.array([[["a", "b", ""]]])])
    check(
        "GridSample", [ints([[2**62 + 1, 7, 3]]), grid], attrs, expected=[ints([[2**62 + 1, 7, 0]])]
    )
    attrs["mode"] = "linear"
    check("GridSample", [ints([[2, 7]]), grid], attrs, expected=[ints([[2, 4, 0]])])


@pytest.mark.parametrize("align", [0, 1])
@pytest.mark.parametrize("size", [(2, 3, 5, 70), (2, 1, 3, 4, 2)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_affine_grid(dtype, size, align):
    rank = len(size) - 2
    theta = normal(np.random.default_rng(0), 2, rank, rank + 1, dtype=dtype)
    axes = [np.linspace(-1, 1, n) * (1 if align else 1 - 1 / n) for n in size[2:]]
    points = np.stack([*np.meshgrid(*axes, indexing="ij")[::-1], np.ones(size[2:])], -1)
    expected = np.einsum("nij,...j->n...i", theta, points).astype(dtype)
    check("AffineGrid", [theta, ints(*size)], {"align_corners": align}, expected=[expected])


def draw_window(rng, rank):
    return {
        "strides": rng.integers(1, 3, rank).tolist(),
        "dilations": rng.integers(1, 3, rank).tolist(),
        "pads": rng.integers(0, 3, 2 * rank).tolist(),
    }


def positions(image, kernel, window):
    padded = image + np.reshape(window["pads"], (2, -1)).sum(0)
    return (padded - (kernel - 1) * window["dilations"] - 1) // window["strides"] + 1


@pytest.mark.parametrize("seed", range(8))
def test_deform_conv(seed):
    rng = np.random.default_rng(seed)
    dtype = [np.float32, np.float64][seed % 2]
    window, image, kernel = draw_window(rng, 2), rng.integers(4, 6, 2), rng.integers(1, 3, 2)
    groups, offset_groups = rng.integers(1, 3, 2).tolist()
    fields, out = offset_groups * kernel.prod(), positions(image, kernel, window)
    shapes = [(2, 4, *image), (2, 4 // groups, *kernel), (2, 2 * fields, *out)]
    shapes += [(2,), (2, fields, *out)][: seed % 3]
    inputs = [normal(rng, *shape, dtype=dtype) for shape in shapes]
    attrs = window | {"group": groups, "offset_group": offset_groups}
    check("DeformConv", inputs, attrs, opset=22, expected=onnxruntime_oracle, atol=1e-5)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_deform_conv_with_whole_offsets_is_a_shifted_conv(rank):
    rng = np.random.default_rng(rank)
    image, kernel = np.array([[300], [20, 17], [7, 6, 8]][rank - 1]), np.full(rank, 2)
    x, w = normal(rng, 2, 6, *image), normal(rng, 8, 3, *kernel)
    offsets = np.zeros((2, kernel.prod(), rank, *(image - 1)), np.float32)
    offsets[:, :, -1] = 1
    shifted = np.concatenate([x[..., 1:], 0 * x[..., :1]], -1)
    expected = run("Conv", [shifted, w], {"group": 2})
    inputs = [x, w, offsets.reshape(2, -1, *(image - 1))]
    check("DeformConv", inputs, {"group": 2}, expected=expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(18))
def test_col2im(seed):
    rng = np.random.default_rng(seed)
    rank = seed % 3 + 1
    window, image, block = (
        draw_window(rng, rank),
        rng.integers(5, 8, rank),
        rng.integers(1, 4, rank),
    )
    x = rng.integers(0, 4, (2, 3 * block.prod(), positions(image, block, window).prod()))
    (y,) = run("Col2Im", [x.astype(np.float32), image, block], window)
    check("Col2Im", [x.astype(np.float32), image, block], window)
    dtype = [np.float64, np.float16, np.uint8, np.int64, np.complex64, np.complex128][seed // 3]
    factor = {np.int64: 2**55 + 1, np.complex64: 1 + 2j}.get(dtype, 1)
    expected = [y.astype(dtype) * factor]
    check("Col2Im", [x.astype(dtype) * factor, image, block], window, expected=expected)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("image", [(8,), (6, 4), (5, 7), (3, 4, 5)])
def test_max_unpool_undoes_max_pool(image, dtype):
    x = normal(np.random.default_rng(0), 2, 3, *image, dtype=dtype)
    attrs = {"kernel_shape": [2] * len(image), "strides": [2] * len(image)}
    values, indices = run("MaxPool", [x], attrs, outputs=2)
    expected = np.zeros_like(x)
    expected.flat[indices] = values
    check("MaxUnpool", [values, indices, ints(*x.shape)], attrs, expected=[expected])
    if not any(n % 2 for n in image):
        check("MaxUnpool", [values, indices], attrs, expected=[expected])
        padded = np.pad(expected, [(0, 0)] * 2 + [(0, 1)] * len(image))
        check("MaxUnpool", [values, indices, ints(*padded.shape)], attrs, expected=[padded])


def test_empty_tensors():
    check("GridSample", [ones(1, 2, 3, 3), ones(1, 0, 4, 2)], expected=[ones(1, 2, 0, 4)])
    check("AffineGrid", [ones(0, 2, 3), ints(0, 1, 2, 2)], expected=[ones(0, 2, 2, 2)])
    check("Col2Im", [ones(0, 4, 1), ints(2, 2), ints(2, 2)], expected=[ones(0, 1, 2, 2)])
    inputs = [ones(1, 0, 2, 2), ones(3, 0, 1, 1), ones(1, 2, 2, 2), ones(3)]
    check("DeformConv", inputs, expected=[ones(1, 3, 2, 2)])


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "message"),
    [
        ("GridSample", [ones(1, 1, 2, 2), ones(1, 2, 2, 3)], {}, "2 coordinates"),
        ("GridSample", [ones(1, 1, 0, 2), ones(1, 2, 2, 2)], {}, "pixels"),
        ("AffineGrid", [ones(1, 2, 3), ints(2, 1, 2, 2)], {}, "theta must have shape"),
        ("AffineGrid", [ones(1, 2, 3), ints(1, 1, -2, 2)], {}, "negative"),
        ("Col2Im", [ones(1, 4, 3), ints(3, 3), ints(2, 2)], {}, "does not hold blocks"),
        ("Col2Im", [ones(1, 5, 4), ints(3, 3), ints(2, 2)], {}, "does not hold blocks"),
        ("Col2Im", [ones(1, 4, 4), ints(3, 3), ints(0, 2)], {}, "empty"),
        ("DeformConv", [ones(1, 1, 3, 3), ones(1, 1, 2, 2), ones(1, 4, 2, 2)], {}, "offset must"),
        ("DeformConv", [ones(1, 2, 3, 3), ones(1, 1, 2, 2), ones(1, 8, 2, 2)], {}, "channels"),
        ("MaxUnpool", [ones(1, 1, 1), ints([[2]])], {"kernel_shape": [2]}, "index 2"),
        ("MaxUnpool", [ones(1, 1, 1), ints([[-1]])], {"kernel_shape": [2]}, "index -1"),
    ],
)
def test_bad_input(op, inputs, attrs, message):
    with pytest.raises(ERRORS, match=message):
        run(op, inputs, attrs)
