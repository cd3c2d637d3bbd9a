"""The operators whose movement depends on data."""

import ml_dtypes
import numpy as np
import pytest
from drawing import blank, counting, draw_axis, draw_shape, draw_tensor, ints, seeded
from harness import REFUSALS, assert_matches, check, make_model, run, session
from onnx import TensorProto, helper

REDUCTIONS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
REDUCED = [np.float32, np.float64, np.float16, np.int8, np.uint16, np.int64, np.uint64, np.bool_]


def draw_indices(rng, size, shape):
    return np.asarray(rng.integers(-size, size, shape)).astype(rng.choice([np.int32, np.int64]))


def draw_element_indices(rng, x, axis):
    """Indices for GatherElements or ScatterElements, and the places in `x` that they name."""
    shape = [rng.integers(1, size + 1) for size in x.shape]
    shape[axis] = rng.integers(0, 7)
    indices = draw_indices(rng, x.shape[axis], shape)
    places = list(np.indices(shape))
    places[axis] = indices
    return indices, tuple(places)


def draw_tuples(rng, sizes, shape):
    return np.stack([rng.integers(-size, size, shape) for size in sizes], -1)


def scattered(x, places, updates, reduction):
    y = x.copy()
    if reduction == "none":
        y[places] = updates
    else:
        with np.errstate(invalid="ignore"):
            REDUCTIONS[reduction].at(y, places, updates)
    return y


@seeded
def test_gather(rng):
    x = draw_tensor(rng, draw_shape(rng, may_be_empty=False))
    axis = draw_axis(rng, x.ndim)
    indices = draw_indices(rng, x.shape[axis], draw_shape(rng, 0, 2))
    expected = np.asarray(np.take(x, indices, axis), x.dtype)
    check("Gather", [x, indices], {"axis": axis}, expected=[expected])
    indices, places = draw_element_indices(rng, x, axis)
    check("GatherElements", [x, indices], {"axis": axis}, expected=[x[places]])


@seeded
def test_gather_nd(rng):
    x = draw_tensor(rng, draw_shape(rng, may_be_empty=False))
    batch_rank = int(rng.integers(x.ndim))
    shape = [*x.shape[:batch_rank], *draw_shape(rng, 1, 2)]
    tuples = draw_tuples(rng, x.shape[batch_rank : rng.integers(batch_rank, x.ndim) + 1], shape)
    places = (*np.indices(shape)[:batch_rank], *np.moveaxis(tuples, -1, 0))
    check("GatherND", [x, tuples], {"batch_dims": batch_rank}, expected=[x[places]])


@seeded
@pytest.mark.parametrize("reduction", ["none", *REDUCTIONS])
def test_scatter(rng, reduction):
    dtype = None if reduction == "none" else REDUCED[rng.integers(len(REDUCED))]
    x = draw_tensor(rng, draw_shape(rng, 1, 3, may_be_empty=False), dtype)

    def draw_updates(places):
        shape = x[places].shape
        return rng.integers(-1, 3, shape).astype(dtype) if dtype else rng.choice(x.ravel(), shape)

    axis = draw_axis(rng, x.ndim)
    indices, places = draw_element_indices(rng, x, axis)
    updates = draw_updates(places)
    expected = [scattered(x, places, updates, reduction)]
    attrs = {"axis": axis, "reduction": reduction}
    check("ScatterElements", [x, indices, updates], attrs, expected=expected)
    if reduction == "none":
        check("Scatter", [x, indices, updates], {"axis": axis}, opset=9, expected=expected)

    tuples = draw_tuples(rng, x.shape[: rng.integers(x.ndim) + 1], draw_shape(rng, 1, 2))
    places = tuple(np.moveaxis(tuples, -1, 0))
    updates = draw_updates(places)
    expected = [scattered(x, places, updates, reduction)]
    check("ScatterND", [x, tuples, updates], {"reduction": reduction}, expected=expected)


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize(
    ("x", "updates"),
    [
        (np.float32([np.nan, 1, np.inf]), np.float32([1, np.nan, -np.inf])),
        (np.float64([np.nan, 1, np.inf]), np.float64([1, np.nan, -np.inf])),
        (np.array([1, 2, 3], ml_dtypes.bfloat16), np.array([2, 1, -4], ml_dtypes.bfloat16)),
        (ints(2**62 + 1, -5, 2**53 + 1), ints(2**62 + 3, 2, 2**53)),
    ],
)
def test_scatter_reduces_extremes(x, updates, reduction):
    expected = [scattered(x, ints(0, 1, 2), updates, reduction)]
    check(
        "ScatterElements", [x, ints(0, 1, 2), updates], {"reduction": reduction}, expected=expected
    )


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("reduction", ["add", "mul"])
def test_scatter_reduces_complex_numbers(reduction, dtype):
    x, updates = np.array([1 + 2j, 3j], dtype), np.array([2 - 1j, 1j], dtype)
    expected = [scattered(x, ints(0, 0), updates, reduction)]
    check("ScatterND", [x, ints([0], [0]), updates], {"reduction": reduction}, expected=expected)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_indexing_on_many_threads(axis):
    rng = np.random.default_rng(axis)
    x = counting(9, 7, 601)
    indices = rng.integers(-7, 7, (8, 6, 599))
    places = list(np.indices(indices.shape))
    places[axis] = indices
    places, attrs = tuple(places), {"axis": axis}
    check("Gather", [x, indices[0, 0, :40]], attrs, expected=[np.take(x, indices[0, 0, :40], axis)])
    check("GatherElements", [x, indices], attrs, expected=[x[places]])
    updates = counting(*indices.shape)
    expected = [scattered(x, places, updates, "none")]
    check("ScatterElements", [x, indices, updates], attrs, expected=expected)
    rows, reduction = indices[:, 0, 0], ["none", "add", "max"][axis]
    expected = [scattered(x, rows, x[1:], reduction)]
    check("ScatterND", [x, rows[:, None], x[1:]], {"reduction": reduction}, expected=expected)


def test_scatter_of_a_tensor_into_itself():
    nodes = [
        helper.make_node("Neg", ["x"], ["t"]),
        helper.make_node("ScatterElements", ["t", "t", "t"], ["s"]),
        helper.make_node("Neg", ["s"], ["y"]),
    ]
    feeds = {"x": ints(-1, -2, 0)}
    assert_matches(session(make_model(nodes, feeds, ["y"])).run(None, feeds), [ints(0, -1, -2)])


@seeded
@pytest.mark.parametrize("mode", ["linear", "circular"])
def test_tensor_scatter(rng, mode):
    past = draw_tensor(rng, draw_shape(rng, 2, may_be_empty=False))
    axis = int(rng.integers(1, past.ndim))
    capacity = past.shape[axis]
    length = rng.integers(capacity + 1)
    update = rng.choice(past.ravel(), (*past.shape[:axis], length, *past.shape[axis + 1 :]))
    starts = rng.integers(*((0, capacity - length + 1) if mode == "linear" else (-9, 9)), len(past))
    expected = past.copy()
    for batch, start in enumerate(starts):
        steps = (start + np.arange(length)) % capacity
        np.moveaxis(expected, axis, 1)[batch, steps] = np.moveaxis(update, axis, 1)[batch]
    attrs = {"axis": axis, "mode": mode}
    check("TensorScatter", [past, update, starts], attrs, opset=24, expected=[expected])


@seeded
def test_reverse_sequence(rng):
    x = draw_tensor(rng, draw_shape(rng, 2))
    lengths = rng.integers(0, x.shape[1] + 1, len(x))
    y = x.copy()
    for batch, length in enumerate(lengths):
        y[batch, :length] = x[batch, :length][::-1]
    check("ReverseSequence", [x, lengths], {"batch_axis": 0, "time_axis": 1}, expected=[y])
    check("ReverseSequence", [x.swapaxes(0, 1), lengths], expected=[y.swapaxes(0, 1)])


@seeded
def test_trilu_and_eye_like(rng):
    x = draw_tensor(rng, draw_shape(rng, 2))
    k, upper = int(rng.choice([-(2**63), -6, -2, -1, 0, 1, 3, 2**63 - 1])), int(rng.integers(2))
    rows, columns = np.indices(x.shape[-2:])
    expected = x.copy()
    expected[..., columns - rows < k if upper else columns - rows > k] = blank(x.dtype)[()]
    check("Trilu", [x, np.int64(k)], {"upper": upper}, expected=[expected])
    eye = columns - rows == k
    check("EyeLike", [rows], {"k": k}, expected=[eye.astype(np.int64)])
    check("EyeLike", [eye], {"k": k, "dtype": TensorProto.FLOAT16}, expected=[np.float16(eye)])


@seeded
def test_one_hot(rng):
    depth, values = int(rng.integers(1, 5)), draw_tensor(rng, [2])
    indices = np.asarray(rng.integers(-6, 6, draw_shape(rng, 0, 3)))
    axis = draw_axis(rng, indices.ndim + 1)
    hot = np.where(indices < 0, indices + depth, indices)[..., None] == np.arange(depth)
    dtype = rng.choice([np.int64, np.int8, np.float32])
    expected = values[np.moveaxis(hot, -1, axis).astype(int)]
    check(
        "OneHot", [indices.astype(dtype), dtype(depth), values], {"axis": axis}, expected=[expected]
    )


@seeded
def test_compress_and_non_zero(rng):
    x = draw_tensor(rng, draw_shape(rng))
    axis = draw_axis(rng, x.ndim)
    mask = rng.random(rng.integers(x.shape[axis] + 1)) < 0.6
    check("Compress", [x, mask], {"axis": axis}, expected=[np.compress(mask, x, axis)])
    mask = rng.random(x.size) < 0.5
    check("Compress", [x, mask], expected=[x.ravel()[mask]])
    x[mask.reshape(x.shape)] = blank(x.dtype)[()]
    check("NonZero", [x], expected=[np.array(np.nonzero(x != blank(x.dtype)))])


def test_non_zero_of_special_values():
    check("NonZero", [np.float32([-0.0, np.nan, 0, -np.inf])], expected=[ints([1, 3])])
    check("NonZero", [np.complex64([0, 1j])], expected=[ints([1])])
    check("NonZero", [np.float32(2)], expected=[np.zeros((0, 1), np.int64)])


@seeded
@pytest.mark.parametrize("is_sorted", [0, 1])
def test_unique(rng, is_sorted):
    alphabet = np.unique(draw_tensor(rng, [3]))
    ranks = rng.integers(len(alphabet), size=[6, *draw_shape(rng, 0, 2, may_be_empty=False)])
    ranks = np.moveaxis(ranks, 0, -1) if rng.integers(2) else ranks
    axis = draw_axis(rng, ranks.ndim) if rng.integers(3) else None
    _, firsts, inverse, counts = np.unique(ranks, True, True, True, axis)
    order = np.arange(len(firsts)) if is_sorted else np.argsort(firsts)
    x = alphabet[ranks]
    y = np.take(x, firsts[order], axis)
    expected = [y, firsts[order], np.argsort(order)[inverse.ravel()], counts[order]]
    attrs = {"sorted": is_sorted} | ({} if axis is None else {"axis": axis})
    check("Unique", [x], attrs, outputs=4, expected=expected)
    check("Unique", [x], attrs, expected=[y])


@pytest.mark.parametrize(
    "x",
    [
        np.float32([np.nan, 0, -np.inf, -0.0, -1, -np.nan, np.inf, -2]),
        ints(2**63 - 1, -(2**63), 2**63 - 2, -1),
        np.uint64([2**64 - 1, 1, 2**63]),
        np.array(["b", "", "ab", "a", "é", "a"], object),
        np.float32([]),
    ],
)
def test_unique_orders_as_numpy_does(x):
    check("Unique", [x], outputs=4, expected=np.unique(x, True, True, True))


X = counting(2, 3)
ROW = X[:1]


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "message"),
    [
        ("Gather", [X, ints(0, 2)], {}, r"index 2 is out of range for axis 0 of shape \[2,3\]"),
        ("Gather", [X, ints(-(2**63))], {}, "out of range"),
        ("Gather", [X[:0], ints(0)], {}, "out of range"),
        ("GatherElements", [X, ints([0, -4])], {"axis": 1}, "index -4 is out of range"),
        ("GatherElements", [X, ints([0, 0, 0, 0])], {}, "exceed data"),
        ("GatherElements", [X, ints(0)], {}, "must have rank 2"),
        ("GatherND", [X, ints([1, 3])], {}, "index 3 is out of range for axis 1"),
        ("GatherND", [X, ints([0, 0, 0])], {}, "do not suit"),
        ("GatherND", [X, ints([0])], {"batch_dims": 1}, "do not suit"),
        ("ScatterElements", [X, ints([0, 0, 2]), ROW], {}, "index 2 is out of range"),
        ("ScatterElements", [X, ints([0, 0, 0]), X], {}, r"must have shape \[1,3\]"),
        ("ScatterND", [X, ints([-3]), ROW], {}, "index -3 is out of range"),
        ("ScatterND", [X, ints([0]), X], {}, r"must have shape \[1,3\]"),
        ("ScatterND", [X, ints([0]), ROW], {"reduction": "mean"}, "mean"),
        ("TensorScatter", [X, X, ints(0, 1)], {"axis": 1}, "do not fit"),
        ("TensorScatter", [X, X, ints(0)], {"axis": 1}, r"must have shape \[2\]"),
        ("TensorScatter", [X, X], {}, "must not be 0"),
        ("ReverseSequence", [X, ints(1, 3, 1)], {}, "length 3 is outside"),
        ("ReverseSequence", [X, ints(1, 1)], {"batch_axis": 0}, "both 0"),
        ("Trilu", [X[0]], {}, "rank at least 2"),
        ("EyeLike", [X], {"dtype": TensorProto.STRING}, "number type"),
        ("OneHot", [ints(0), ints(-1), ints(0, 1)], {}, "must not be negative"),
        ("OneHot", [ints(0), ints(2), ints(0)], {}, r"must have shape \[2\]"),
        ("Compress", [X, ints(1)], {}, "has type int64"),
        ("Unique", [X], {"axis": 2}, "out of range"),
    ],
)
@pytest.mark.parametrize("fed", [None, 0])
def test_refusals(op, inputs, attrs, message, fed):
    with pytest.raises(REFUSALS, match=f"'tested'.*{message}"):
        run(op, inputs, attrs, fed=fed, opset=24)
