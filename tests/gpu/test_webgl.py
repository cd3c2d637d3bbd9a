"""What WebGL's fragments do otherwise than other kernels: quads, tiles, stages and reports."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from harness import make_model, node_model, normal
from on_gpu import ALL, assert_like_cpu, gpu_session, node

# Sizes of each kind that the shaders tell apart.
SIZES = (1, 6, 8)
INTEGERS = (np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64)


@pytest.mark.parametrize(("rows", "depth", "columns"), [*itertools.product(SIZES, repeat=3)])
def test_products_of_each_kind_of_size(rng, rows, depth, columns):
    inputs = [normal(rng, 3, rows, depth), normal(rng, 3, depth, columns)]
    assert_like_cpu(*node_model("MatMul", inputs), [ALL])


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((131, 20), (20, 36)),
        ((5, 8), (8, 2048)),
        ((9, 40, 8), (9, 8, 12)),
        ((9, 41, 8), (9, 8, 12)),
    ],
)
def test_tiles_end_within_a_band_and_keep_to_their_matrix(rng, a, b):
    feeds = {"a": normal(rng, *a), "b": normal(rng, *b), "z": normal(rng, *a[:-1], 1)}
    nodes = [node("MatMul", "a b", "p"), node("Add", "p z", "y")]
    assert_like_cpu(make_model(nodes, feeds, ["y"]), feeds, [ALL])


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize(("channels", "group"), [(16, 1), (16, 2), (16, 16), (6, 1), (6, 3)])
@pytest.mark.parametrize("width", [15, 16])
def test_padding_adds_nothing_beside_an_infinity(rng, op, channels, group, width):
    """The items of a fragment share a loop, though some of their taps lie outside the image."""
    x = normal(rng, 2, channels, 13, width)
    x[0, :, 5, -1] = np.inf
    feeds = {"x": x}
    nodes = [
        node("Conv", "x unit", "moved", group=channels),
        node(op, "moved w", "y", pads=[1, 1, 1, 1], group=group),
    ]
    weights = {
        "unit": np.ones((channels, 1, 1, 1), np.float32),
        "w": np.abs(normal(rng, channels, channels // group, 3, 3)),
    }
    assert_like_cpu(make_model(nodes, feeds, ["y"], weights), feeds, atol=1e-4)


@pytest.mark.parametrize("shape", [(1, 70_001), (3, 2048), (2050, 8), (2, 4099, 3)])
def test_long_folds_run_in_stages(rng, shape):
    axis = int(np.argmax(shape))
    feeds = {"x": normal(rng, *shape), "n": rng.integers(-(2**40), 2**40, shape)}
    nodes = [
        node("ReduceMean", "x axes", "mean"),
        node("ReduceLogSumExp", "x axes", "smooth"),
        node("ArgMin", "x", "place", axis=axis, select_last_index=1),
        node("LogSoftmax", "x", "shares", axis=axis),
        node("ReduceSum", "n axes", "sum"),
        node("ReduceMax", "n axes", "top"),
        node("Div", "sum top", "ratio"),
    ]
    outputs = ["mean", "smooth", "place", "shares", "sum", "ratio"]
    assert_like_cpu(make_model(nodes, feeds, outputs, {"axes": np.array([axis])}), feeds, [ALL])


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_keep_every_bit(rng, dtype):
    """Among them are the patterns of NaN and of subnormal floats."""
    limits = np.iinfo(dtype)
    a, b = rng.integers(limits.min, limits.max, (2, 7, 37), dtype, endpoint=True)
    a[0, :4] = [limits.min, limits.max, 0, 1]
    feeds = {"a": a, "b": (b >> rng.integers(0, limits.bits, b.shape).astype(dtype)) | 1}
    nodes = [node(op, "a b", op) for op in ("Add", "Mul", "Div", "Mod", "Less")]
    nodes.append(node("Transpose", "a", "Transpose"))
    assert_like_cpu(make_model(nodes, feeds, [each.name for each in nodes]), feeds, [ALL])


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_narrow_floats_keep_every_value(dtype):
    x = np.arange(2**16, dtype=np.uint16).view(dtype).reshape(256, 256)
    with np.errstate(invalid="ignore"):  # some are signalling NaNs
        assert_like_cpu(*node_model("Transpose", [x]), [ALL], rtol=0, atol=0)


def test_a_loop_over_many_functions_compiles(rng):
    """Narrow elements are computed in a loop, where SwiftShader cannot bear many branches."""
    feeds = {"x": rng.uniform(0.1, 0.9, 40).astype(np.float16)}
    functions = ["Sin", "Asin", "Tanh", "Erf", "Asinh", "Exp", "Log", "Sqrt"]
    steps = zip(functions, ["x", *functions], strict=False)
    nodes = [node(op, argument, op) for op, argument in steps]
    nodes += [node("Pow", "Sqrt x", "power"), node("Mod", "power Sqrt", "rest", fmod=1)]
    nodes += [node("Max", "rest power", "y")]
    assert_like_cpu(make_model(nodes, feeds, ["y"]), feeds, [ALL], rtol=4e-3)


@pytest.mark.parametrize("count", [2, 5, 1003])
def test_a_fault_is_reported_from_any_item_and_none_beyond(count):
    feeds = {"a": np.ones(count, np.int32), "b": np.ones(count, np.int32)}
    session = gpu_session(make_model([node("Div", "a b", "y")], feeds, ["y"]))
    for place in (0, count // 2, count - 1):
        with pytest.raises(Exception, match=r"node 'y' .*division by zero"):
            session.run(None, {**feeds, "b": (np.arange(count) != place).astype(np.int32)})
        assert session.run(None, feeds)[0].tolist() == [1] * count
