"""Views, and the operators that copy by strides."""

import itertools

import numpy as np
import pytest
from drawing import blank, counting, draw_axis, draw_shape, draw_tensor, ints, seeded
from harness import (
    LEVELS,
    REFUSALS,
    assert_matches,
    check,
    make_model,
    node_model,
    onnxruntime_oracle,
    run,
    session,
)
from onnx import helper, numpy_helper

INT64 = np.iinfo(np.int64)


@seeded
def test_views(rng):
    x = draw_tensor(rng, draw_shape(rng, 0))
    check("Identity", [x], expected=[x])
    axis = int(rng.integers(-x.ndim, x.ndim + 1))
    rows, columns = (np.prod(part, dtype=int) for part in (x.shape[:axis], x.shape[axis:]))
    check("Flatten", [x], {"axis": axis}, expected=[x.reshape(rows, columns)])
    axes = rng.permutation(x.ndim + 2)[:2] - rng.integers(0, 2, 2) * (x.ndim + 2)
    wide = np.expand_dims(x, tuple(axes))
    check("Unsqueeze", [x, axes], expected=[wide])
    check("Unsqueeze", [x], {"axes": axes.tolist()}, opset=11, expected=[wide])
    check("Squeeze", [wide, axes], expected=[x])
    check("Squeeze", [wide], {"axes": axes.tolist()}, opset=11, expected=[x])
    check("Squeeze", [wide], expected=[np.squeeze(wide)])


@pytest.mark.parametrize(
    ("before", "shape", "allowzero", "after"),
    [
        ((2, 3, 4), (0, -1), 0, (2, 12)),
        ((2, 3, 4), (-1, 0, 2, 1), 0, (4, 3, 2, 1)),
        ((1, 1), (), 0, ()),
        ((), (-1, 1), 0, (1, 1)),
        ((0, 3, 4), (3, 4, 0), 1, (3, 4, 0)),
        ((0, 3, 4), (0, -1), 0, (0, 12)),
        ((0, 3, 4), (-1, 6), 0, (0, 6)),
    ],
)
def test_reshape(before, shape, allowzero, after):
    x = counting(*before)
    check("Reshape", [x, ints(*shape)], {"allowzero": allowzero}, expected=[x.reshape(after)])


def test_forms_of_the_first_opset():
    x = counting(2, 3)
    check("Reshape", [x], {"shape": [3, -1]}, opset=1, expected=[x.reshape(3, 2)])
    check("Concat", [x, x], opset=1, expected=[np.hstack([x, x])])
    check("Tile", [x, np.float32(2), np.float32(1)], opset=1, expected=[np.tile(x, (1, 2))])
    check("Pad", [x], {"paddings": [1, 0, 0, 1]}, opset=1, expected=[np.pad(x, ((1, 0), (0, 1)))])


@pytest.mark.parametrize(("start", "end"), [(0, 9), (1, -1), (-2, 3), (-9, 2), (2, 1), (5, 6)])
def test_shape_and_size(start, end):
    x = counting(2, 0, 4)
    check("Shape", [x], {"start": start, "end": end}, expected=[ints(*x.shape[start:end])])
    check("Size", [counting(2, 3)], expected=[np.int64(6)])


@seeded
def test_transpose(rng):
    x = draw_tensor(rng, draw_shape(rng, 1, 6))
    perm = rng.permutation(x.ndim).tolist()
    check("Transpose", [x], {"perm": perm}, expected=[x.transpose(perm)])
    check("Transpose", [x], expected=[x.T])


def check_large(op, inputs, attrs, expected):
    model, feeds = node_model(op, inputs, attrs, outputs=len(expected))
    for got, wanted in zip(session(model, threads=2).run(None, feeds), expected, strict=True):
        assert got.shape == wanted.shape
        assert got.tobytes() == wanted.tobytes()


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.int64])
@pytest.mark.parametrize("side", [2, 3, 4, 5, 7, 8, 9, 67, 130])
def test_transposes_of_many_tiles(side, dtype):
    for shape in [(2, side, 1501), (2, 1501, side)]:
        x = counting(*shape, dtype=dtype)
        check_large("Transpose", [x], {"perm": [0, 2, 1]}, [x.transpose(0, 2, 1)])
    x = counting(70, 33, side, dtype=dtype)
    check_large("Transpose", [x], {"perm": [1, 0, 2]}, [x.transpose(1, 0, 2)])
    check_large("Transpose", [x], {}, [x.T])


def test_moving_keeps_the_bits_of_nans():
    x = (counting(20, 20, dtype=np.uint32) + 0x7F800000).view(np.float32)
    check_large("Transpose", [x], {}, [x.T])


def test_large_copies():
    x = counting(3, 70, 301)
    check_large("Concat", [x, x], {"axis": 1}, [np.concatenate([x, x], 1)])
    check_large("Split", [x, ints(1, 300)], {"axis": 2}, np.split(x, [1], 2))
    for step in (2, 3, -1):
        start, end = (0, 999) if step > 0 else (-1, -999)
        check_large("Slice", [x, ints(start), ints(end), ints(2), ints(step)], {}, [x[..., ::step]])
    check_large("Expand", [x[..., :1], ints(301)], {}, [np.broadcast_to(x[..., :1], x.shape)])
    check_large("Tile", [x, ints(2, 1, 2)], {}, [np.tile(x, (2, 1, 2))])
    widths = ((0, 0), (2, 3), (700, 1))
    pads = ints(*np.transpose(widths).ravel())
    check_large("Pad", [x, pads], {"mode": "reflect"}, [np.pad(x, widths, "reflect")])


@seeded
def test_concat_and_split(rng):
    shape = draw_shape(rng)
    axis = draw_axis(rng, len(shape))
    sizes = rng.integers(0, 4, rng.integers(1, 5))
    shape[axis] = sizes.sum()
    x = draw_tensor(rng, shape)
    parts = np.split(x, np.cumsum(sizes)[:-1], axis)
    check("Concat", parts, {"axis": axis}, expected=[x])
    check("Split", [x, sizes], {"axis": axis}, outputs=len(parts), expected=parts)
    attrs = {"axis": axis, "split": sizes.tolist()}
    check("Split", [x], attrs, opset=11, outputs=len(parts), expected=parts)


def test_split_without_sizes():
    x = counting(7, 6)
    check("Split", [x], {"axis": 1}, opset=13, outputs=3, expected=np.split(x, 3, 1))
    check("Split", [x], {"num_outputs": 3}, outputs=3, expected=np.split(x, [3, 6]))


def test_concat_skips_an_empty_input_of_another_shape():
    x = counting(2, 3)
    check("Concat", [counting(0, 5), x], {"axis": 0}, expected=[x])


@seeded
def test_slice(rng):
    x = draw_tensor(rng, draw_shape(rng))
    axes = rng.permutation(x.ndim)[: rng.integers(1, x.ndim + 1)]
    bounds = [*range(-6, 7), INT64.min, INT64.max, 2**31 - 1]
    starts, ends = rng.choice(ints(*bounds), (2, len(axes)))
    steps = rng.choice([1, 1, 2, 3, -1, -2], len(axes))
    inputs = [starts, ends, axes - x.ndim * rng.integers(2), steps]
    places = onnxruntime_oracle(*node_model("Slice", [counting(*x.shape, dtype=int), *inputs]))
    check("Slice", [x, *inputs], expected=[x.ravel()[places[0]]])


@pytest.mark.parametrize("step", [1, 2, -1, -3, INT64.max, INT64.min])
def test_slice_of_every_range_and_free_size(step):
    """What inference makes of a free size must hold for each size that is then fed."""
    bounds = [INT64.min, -5, -2, -1, 0, 1, 3, 5, INT64.max]
    ranges = list(itertools.product(bounds, bounds))
    constants = {str(n): ints(n) for n in [*bounds, step]}
    nodes = []
    for i, (start, end) in enumerate(ranges):
        nodes.append(
            helper.make_node("Slice", ["x", str(start), str(end), "0", str(step)], [f"t{i}"])
        )
        nodes.append(helper.make_node("Shape", [f"t{i}"], [f"shape{i}"]))
        nodes.append(helper.make_node("Reshape", [f"t{i}", f"shape{i}"], [f"y{i}"]))
    outputs = [f"{name}{i}" for i in range(len(ranges)) for name in ("y", "shape")]
    model = make_model(nodes, {"x": counting(1)}, outputs, constants, dynamic=True)
    sliced = session(model)
    for size in range(6):
        x, expected = counting(size), []
        for start, end in ranges:
            backward = (max(start, -size), None if end == INT64.max else end)
            y = x[slice(*(backward if step < 0 else (start, end)), step)]
            expected += [y, ints(y.size)]
        assert_matches(sliced.run(None, {"x": x}), expected)


def test_slice_defaults_and_attributes():
    x = counting(4, 5)
    check("Slice", [x, np.int32([1, -3]), np.int32([3, 99])], expected=[x[1:3, -3:]])
    check("Slice", [x], {"starts": [1], "ends": [-1], "axes": [1]}, opset=9, expected=[x[:, 1:-1]])


@seeded
def test_expand_and_tile(rng):
    shape = draw_shape(rng, 0)
    x = draw_tensor(rng, [size if rng.random() < 0.5 else 1 for size in shape[rng.integers(2) :]])
    wanted = [size if rng.random() < 0.7 else 1 for size in shape]
    expanded = np.broadcast_to(x, np.broadcast_shapes(x.shape, wanted))
    check("Expand", [x, ints(*wanted)], expected=[expanded])
    repeats = rng.choice([0, 1, 1, 2, 2, 3], x.ndim)
    check("Tile", [x, repeats], expected=[np.tile(x, repeats)])


@seeded
@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pad(rng, mode):
    x = draw_tensor(rng, draw_shape(rng, 1, 3, may_be_empty=mode == "constant"))
    pads = rng.choice([-1, 0, 0, 1, 2, 3, 11], (2, x.ndim))
    pads = np.where(np.array(x.shape) > 2, pads, np.abs(pads))
    kept = tuple(slice(max(-a, 0), n + min(b, 0)) for a, b, n in zip(*pads, x.shape, strict=True))
    value = draw_tensor(rng, [], x.dtype.type if x.dtype != object else object)
    places = counting(*x.shape, dtype=int)[kept]
    fill = {"constant_values": -1} if mode == "constant" else {}
    places = np.pad(places, np.maximum(pads.T, 0), mode, **fill)
    expected = [np.concatenate([x.ravel(), value.ravel()])[places]]
    check("Pad", [x, pads.ravel(), value], {"mode": mode}, expected=expected)
    axes = rng.permutation(x.ndim)
    check(
        "Pad", [x, pads[:, axes].ravel(), value, axes - x.ndim], {"mode": mode}, expected=expected
    )


def test_pad_values():
    x = counting(3, dtype=np.float16)
    attrs = {"pads": [1, -1], "value": -np.inf}
    check("Pad", [x], attrs, opset=2, expected=[np.float16([-np.inf, 0, 1])])
    check("Pad", [x, ints(-5, 4)], expected=[np.float16([0, 0])])
    check("Pad", [np.array(["a"], object), ints(1, 0)], expected=[np.array(["", "a"], object)])


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("pool", ["AveragePool", "MaxPool"])
def test_zero_pad_counts_in_the_pool_after_it(pool, level):
    x = -1 - counting(1, 1, 2, 2)
    nodes = [
        helper.make_node("Pad", ["x", "pads"], ["padded"]),
        helper.make_node(pool, ["padded"], ["y"], kernel_shape=[3, 3]),
    ]
    model = make_model(nodes, {"x": x}, ["y"], {"pads": ints(0, 0, 1, 1, 0, 0, 0, 0)}, opset=19)
    expected = np.full((1, 1, 1, 1), -10 / 9 if pool == "AveragePool" else 0, np.float32)
    assert_matches(session(model, level).run(None, {"x": x}), [expected])


@seeded
def test_center_crop_pad(rng):
    x = draw_tensor(rng, draw_shape(rng))
    axis, size = draw_axis(rng, x.ndim), int(rng.integers(0, 8))
    rows = np.moveaxis(x, axis, 0)
    expected = np.full((size, *rows.shape[1:]), blank(x.dtype), x.dtype)
    margin, count = abs(size - len(rows)) // 2, min(size, len(rows))
    if size > len(rows):
        expected[margin : margin + count] = rows
    else:
        expected[:] = rows[margin : margin + count]
    attrs = {"axes": [axis]}
    check("CenterCropPad", [x, ints(size)], attrs, expected=[np.moveaxis(expected, 0, axis)])


@seeded
def test_depth_and_space(rng):
    size, (n, c, h, w) = int(rng.integers(1, 5)), draw_shape(rng, 4, 4)
    w *= 3
    deep = draw_tensor(rng, [n, c * size * size, h, w])
    wide_shape = (n, c, h * size, w * size)
    dcr = deep.reshape(n, size, size, c, h, w).transpose(0, 3, 4, 1, 5, 2).reshape(wide_shape)
    crd = deep.reshape(n, c, size, size, h, w).transpose(0, 1, 4, 2, 5, 3).reshape(wide_shape)
    check("DepthToSpace", [deep], {"blocksize": size}, opset=1, expected=[dcr])
    check("DepthToSpace", [deep], {"blocksize": size, "mode": "CRD"}, expected=[crd])
    check("SpaceToDepth", [dcr], {"blocksize": size}, expected=[deep])


@seeded
def test_constant_of_shape(rng):
    shape, value = draw_shape(rng, 0), draw_tensor(rng, [1])
    attrs = {"value": numpy_helper.from_array(value)}
    check(
        "ConstantOfShape",
        [ints(*shape)],
        attrs,
        expected=[np.broadcast_to(value.reshape(()), shape)],
    )
    check("ConstantOfShape", [ints(*shape)], expected=[np.zeros(shape, np.float32)])


@pytest.mark.parametrize(
    "dtype", [np.int16, np.int32, np.int64, np.float16, np.float32, np.float64]
)
@pytest.mark.parametrize("bounds", [(3, 9, 3), (10, 3, -2), (5, 5, 1), (5, 2, 1), (-300, 301, 1)])
def test_range(bounds, dtype):
    check(
        "Range", [dtype(n) for n in bounds], opset=27, expected=[np.arange(*bounds).astype(dtype)]
    )


def test_range_is_exact():
    bounds = (INT64.min, INT64.max, 2**62 + 1)
    check("Range", list(ints(*bounds)), expected=[ints(*range(*bounds))])
    step = np.float32(0.1)
    expected = (np.arange(10_000) * float(step)).astype(np.float32)
    check("Range", [np.float32(0), np.float32(1000), step], expected=[expected], rtol=0, atol=0)


@pytest.mark.parametrize(
    ("op", "inputs", "expected"),
    [
        ("Reshape", ["x", "0,0,-1,2"], ["n", "m", 3, 2]),
        ("Reshape", ["x", "n,m,-1"], ["n", "m", 6]),
        ("Reshape", ["x", "m,3,-1,2"], ["m", 3, "n", 2]),
        ("Expand", ["1,", "m,n,1"], ["m", "n", 1]),
        ("Tile", ["1,", "m,"], ["m"]),
        ("ConstantOfShape", ["m,4,n"], ["m", 4, "n"]),
        ("Slice", ["x", "0,0,1", f"{INT64.max},m,-1"], ["n", "m", 4]),
        ("Slice", ["x", "-1,", f"{INT64.min},", "2,", "-2,"], ["n", "m", 3]),
        ("Pad", ["x", "1,0,2,-1,0,0"], ["n", "m", 8]),
        ("Range", ["0,", "m,", "1,"], ["m"]),
    ],
)
def test_shapes_stay_symbolic(op, inputs, expected):
    """An input named "n,1" is the vector of those items, where n and m are x's free sizes."""
    nodes = [
        helper.make_node("Shape", ["x"], ["n"], end=1),
        helper.make_node("Shape", ["x"], ["m"], start=1, end=2),
    ]
    lists = {name: name.rstrip(",").split(",") for name in inputs if name != "x"}
    nodes += [helper.make_node("Concat", items, [name], axis=0) for name, items in lists.items()]
    nodes.append(helper.make_node(op, inputs, ["y"]))
    numbers = {n: ints(int(n)) for items in lists.values() for n in items if n not in "nm"}
    model = make_model(nodes, {"x": counting(1, 1, 6)}, ["y"], numbers)
    for dim, name in zip(model.graph.input[0].type.tensor_type.shape.dim, "nm", strict=False):
        dim.dim_param = name
    loaded = session(model)
    assert loaded.get_outputs()[0].shape == expected
    (y,) = loaded.run(None, {"x": counting(5, 7, 6)})
    assert list(y.shape) == [{"n": 5, "m": 7}.get(size, size) for size in expected]


X = counting(2, 3)
ONE = np.float32(1)


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "message"),
    [
        ("Reshape", [X, ints(4, -1)], {}, r"cannot reshape \[2,3\] to \[4,-1\]"),
        ("Reshape", [X, ints(5)], {}, "numbers of elements differ"),
        ("Reshape", [X, ints(-1, -1)], {}, "only one size"),
        ("Reshape", [X, ints(-2, -3)], {}, "below -1"),
        ("Reshape", [X, ints(2, 3, 0)], {}, "not there"),
        ("Reshape", [X, ints(0, -1)], {"allowzero": 1}, "numbers of elements differ"),
        ("Reshape", [X, ints(6, 2**32, 2**32)], {}, "overflows"),
        ("Reshape", [X, ints(6, *[1] * 12)], {}, "above the limit"),
        ("Reshape", [X, np.float32([6])], {}, "has type float"),
        ("Reshape", [X], {}, "input 1 is missing"),
        ("Flatten", [X], {"axis": 3}, "axis 3 is out of range"),
        ("Squeeze", [X, ints(1)], {}, "must have size 1"),
        ("Unsqueeze", [X, ints(0, -4)], {}, "axis 0 twice"),
        ("Unsqueeze", [X], {}, "axes are missing"),
        ("Transpose", [X], {"perm": [0, 0]}, "each axis below 2 once"),
        ("Transpose", [X], {"perm": [0, 2, 1]}, "must have rank 3"),
        ("Concat", [X, X.T], {"axis": 0}, "cannot join"),
        ("Concat", [X, X[0]], {"axis": 1}, "cannot join"),
        ("Concat", [X, X.astype(int)], {"axis": 0}, "has type int64"),
        ("Split", [X, ints(3)], {}, r"parts of sizes \[3\]"),
        ("Split", [X], {"num_outputs": 2}, "there are 1 outputs"),
        ("Slice", [X, ints(0), ints(1), ints(0), ints(0)], {}, "include 0"),
        ("Slice", [X, ints(0), ints(1, 1)], {}, "ends has 2"),
        ("Slice", [X, ints(0, 0, 0), ints(1, 1, 1)], {}, "axis 2 is out of range"),
        ("Expand", [X[:, :1], ints(3, 1)], {}, "do not broadcast"),
        ("Expand", [X[:, :1], ints(2, -1)], {}, "negative size"),
        ("Tile", [X, ints(2)], {}, "an item for each axis"),
        ("Tile", [X, ints(1, -1)], {}, "cannot repeat"),
        ("Tile", [X, ints(INT64.max, 1)], {}, "overflows"),
        ("Pad", [X, ints(1, 1)], {}, "two items for each of 2 axes"),
        ("Pad", [X, ints(-2, 0, -1, 0)], {}, "remove more than"),
        ("Pad", [X, ints(INT64.max, 0, 1, 0)], {}, "overflows"),
        ("Pad", [X[:0], ints(1, 0, 0, 0)], {"mode": "edge"}, "nothing is left"),
        ("Pad", [X, ints(0, 0, 0, 0)], {"mode": "mirror"}, "mirror"),
        ("CenterCropPad", [X, ints(-1, 2)], {}, "negative size"),
        ("DepthToSpace", [counting(1, 3, 2, 2)], {"blocksize": 2}, "multiple of 4"),
        ("SpaceToDepth", [counting(1, 3, 2, 2)], {"blocksize": 0}, "blocksize"),
        ("ConstantOfShape", [ints(2**40, 2**40)], {}, "overflows"),
        ("Range", list(ints(0, 1, 0)), {}, "delta must not be 0"),
        ("Range", list(ints(INT64.min, INT64.max, 1)), {}, "overflows"),
        ("Range", [ONE, np.float32("inf"), ONE], {}, "has no end"),
        ("Range", [np.float32("nan"), ONE, ONE], {}, "has no end"),
        ("Range", [X, ONE, ONE], {}, "one element"),
    ],
)
@pytest.mark.parametrize("fed", [None, 0])
def test_refusals(op, inputs, attrs, message, fed):
    with pytest.raises(REFUSALS, match=f"'tested'.*{message}"):
        run(op, inputs, attrs, fed=fed)


@pytest.mark.parametrize("sizes", [(3, -1), (INT64.max, INT64.max), (1, 1, 0)])
def test_split_refuses_sizes(sizes):
    with pytest.raises(REFUSALS, match="cannot split axis 0"):
        run("Split", [X, ints(*sizes)], outputs=2)
