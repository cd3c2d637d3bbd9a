"""The Reduce* operators, ArgMax, ArgMin, TopK, CumSum and CumProd."""

import ml_dtypes
import numpy as np
import pytest
from harness import REFUSALS, check, normal, onnxruntime_oracle, run


def log_sum_exp(x, axis, keepdims):
    top = np.max(x, axis, keepdims=True, initial=-np.inf)
    top = np.where(np.isfinite(top), top, 0)
    result = top + np.log(np.sum(np.exp(x - top), axis, keepdims=True))
    return result if keepdims else result.squeeze(axis)


REDUCTIONS = {
    "ReduceSum": np.sum,
    "ReduceProd": np.prod,
    "ReduceMean": lambda x, axis, **k: np.sum(x, axis, **k) / np.sum(np.ones(x.shape), axis, **k),
    "ReduceMax": lambda x, axis, **k: np.max(x, axis, initial=-np.inf, **k),
    "ReduceMin": lambda x, axis, **k: np.min(x, axis, initial=np.inf, **k),
    "ReduceL1": lambda x, axis, **k: np.sum(np.abs(x), axis, **k),
    "ReduceL2": lambda x, axis, **k: np.sqrt(np.sum(x * x, axis, **k)),
    "ReduceSumSquare": lambda x, axis, **k: np.sum(x * x, axis, **k),
    "ReduceLogSum": lambda x, axis, **k: np.log(np.sum(x, axis, **k)),
    "ReduceLogSumExp": log_sum_exp,
}
TOLERANCES = {np.float32: 2e-5, np.float64: 1e-12, np.float16: 1e-3, ml_dtypes.bfloat16: 8e-3}
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]


def ints(*values):
    return np.array(values, np.int64)


def draw_shape(rng, least_rank=1):
    shape = rng.choice([1, 2, 3, 5], rng.integers(least_rank, 6))
    if shape.size:
        shape[rng.integers(shape.size)] = rng.choice([1, 7, 8, 19, 75, 140])
    return tuple(shape.tolist())


def check_reduction(op, x, axes, keepdims=1, opset=21):
    with np.errstate(all="ignore"):
        exact = REDUCTIONS[op](x.astype(np.float64), tuple(axes) or None, keepdims=bool(keepdims))
        expected = np.asarray(exact).astype(x.dtype)
    inputs, attrs = [x], {"keepdims": keepdims}
    if axes and opset >= (13 if op == "ReduceSum" else 18):
        inputs.append(ints(*axes))
    elif axes:
        attrs["axes"] = axes
    tolerance = TOLERANCES.get(x.dtype.type, 0)
    check(op, inputs, attrs, opset=opset, expected=[expected], rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("op", REDUCTIONS)
def test_reductions_over_drawn_axes(op):
    rng = np.random.default_rng(list(op.encode()))
    for dtype in [np.float32] * 12 + [*TOLERANCES] * 2:
        x = normal(rng, *draw_shape(rng, 0))
        x = {"ReduceProd": 1 + x / 64, "ReduceLogSum": np.abs(x)}.get(op, x)
        axes = [a - x.ndim * int(rng.integers(2)) for a in range(x.ndim) if rng.integers(2)]
        opset = int(rng.choice([1, 11, 13, 18, 21]))
        check_reduction(op, np.asarray(x).astype(dtype), axes[::-1], int(rng.integers(2)), opset)


@pytest.mark.parametrize("op", REDUCTIONS)
@pytest.mark.parametrize(
    ("shape", "axes"),
    [((3, 9001), [1]), ((2, 300, 531), [1]), ((5, 600, 3), [0, 2]), ((40, 3, 2), [1])],
)
def test_reductions_that_are_cut_up_or_transposed(op, shape, axes):
    x = np.random.default_rng(1).uniform(0.99, 1.01, shape)
    check_reduction(op, x.astype(np.float32), axes)
    check_reduction(op, x, axes)


@pytest.mark.parametrize("shape", [(2_000_000,), (125_000, 16), (500_000, 3)])
def test_long_sums_stay_accurate(shape):
    (mean,) = run("ReduceMean", [np.full(shape, 0.1, np.float32), ints(0)])
    np.testing.assert_allclose(mean, 0.1, rtol=2e-6)


@pytest.mark.parametrize("op", REDUCTIONS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_reductions_keep_nan_and_infinity(op, dtype):
    rows = []
    for special in (np.nan, np.inf, -np.inf):
        rows.append(np.where(np.eye(75, dtype=bool), special, 1.0))
        rows.append(np.full((1, 75), special))
    x = np.concatenate(rows).astype(dtype)
    check_reduction(op, x, [1])
    check_reduction(op, np.ascontiguousarray(x.T), [0])


def test_log_sum_exp_does_not_overflow():
    x = np.array([[1000, 1000, -1000], [-2000, -2001, -2000]], np.float32)
    check_reduction("ReduceLogSumExp", x, [0])
    check_reduction("ReduceLogSumExp", x, [1])


@pytest.mark.parametrize("op", REDUCTIONS)
def test_reductions_of_empty_sets(op):
    for axes in ([1], [0], []):
        check_reduction(op, np.zeros((2, 0, 3), np.float32), axes)


@pytest.mark.parametrize("dtype", [*INTEGERS, np.bool_])
def test_extrema_of_no_integers_are_the_limits(dtype):
    least, most = (0, 1) if dtype is np.bool_ else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    x = np.zeros((2, 0), dtype)
    check("ReduceMax", [x, ints(1)], expected=[np.full((2, 1), least, dtype)])
    check("ReduceMin", [x, ints(1)], expected=[np.full((2, 1), most, dtype)])


@pytest.mark.parametrize("op", REDUCTIONS)
def test_no_axes_with_noop_keeps_the_elementwise_step(op):
    x = normal(np.random.default_rng(2), 3, 11)
    with np.errstate(invalid="ignore"):
        expected = [REDUCTIONS[op](x[None], 0, keepdims=False).astype(np.float32)]
    for inputs in ([x], [x, ints()]):
        check(op, inputs, {"noop_with_empty_axes": 1}, expected=expected)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_reductions_are_exact_and_wrap(dtype):
    limits = np.iinfo(dtype)
    x = np.random.default_rng(3).integers(limits.min, limits.max, (4, 9, 3), dtype, endpoint=True)
    for axis in (1, 2):
        for op in ("ReduceSum", "ReduceProd", "ReduceL1", "ReduceSumSquare"):
            expected = REDUCTIONS[op](x, axis, keepdims=True, dtype=dtype)
            check(op, [x, ints(axis)], expected=[expected])
        check("ReduceMax", [x, ints(axis)], expected=[x.max(axis, keepdims=True)])
        check("ReduceMin", [x, ints(axis)], expected=[x.min(axis, keepdims=True)])


@pytest.mark.parametrize("op", ["ReduceMean", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp"])
def test_integer_results_are_truncated(op):
    check_reduction(op, np.array([[3, 4, 6], [-2, -9, 30], [1, 1, 2]], np.int32), [1])


def test_extrema_of_bools():
    x = np.random.default_rng(12).random((40, 70)) < np.linspace(-0.1, 1.1, 70)
    check("ReduceMax", [x, ints(0)], expected=[x.any(0, keepdims=True)])
    check("ReduceMin", [x.T, ints(1)], expected=[x.T.all(1, keepdims=True)])


def test_an_integer_mean_does_not_overflow():
    x = np.full(3, 2**31 - 1, np.int32)
    check("ReduceMean", [x], expected=[x[:1]])


def test_an_axis_may_be_named_twice():
    x = normal(np.random.default_rng(4), 2, 3, 4)
    check("ReduceSum", [x, ints(1, -2)], {"keepdims": 0}, expected=onnxruntime_oracle)


@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize("last", [0, 1])
def test_arg_extrema_with_ties_and_nan(op, last):
    rng = np.random.default_rng([5, last])
    find = np.argmax if op == "ArgMax" else np.argmin
    for dtype in [np.float32] * 16 + [np.float64, np.float16, *INTEGERS]:
        x = rng.integers(-9, 9, draw_shape(rng)).astype(dtype)
        if x.dtype.kind == "f":
            x.flat[rng.integers(x.size, size=4)] = [np.inf, -np.inf, np.nan, np.nan]
        axis, keeps = int(rng.integers(-x.ndim, x.ndim)), bool(rng.integers(2))
        expected = find(np.flip(x, axis) if last else x, axis, keepdims=keeps)
        attrs = {"axis": axis, "keepdims": int(keeps), "select_last_index": last}
        check(op, [x], attrs, expected=[x.shape[axis] - 1 - expected if last else expected])


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("shape", [(150, 1100), (900, 3)])
def test_arg_max_of_a_large_tensor(shape, axis):
    x = normal(np.random.default_rng(6), *shape)
    check("ArgMax", [x], {"axis": axis}, opset=1, expected=[x.argmax(axis, keepdims=True)])


def check_top_k(x, k, axis, largest):
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)  # NaN comes last, and ties.
    order = np.argsort(-ranks if largest else ranks, axis, kind="stable").take(range(k), axis)
    expected = [np.take_along_axis(x, order, axis), order]
    attrs = {"axis": axis, "largest": largest}
    check("TopK", [x, ints(k)], attrs, outputs=2, expected=expected, rtol=0, atol=0)


@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_is_stable(largest):
    rng = np.random.default_rng([7, largest])
    for dtype in [np.float32] * 16 + [np.float64, np.float16, *INTEGERS]:
        x = rng.integers(-20, 20, draw_shape(rng)).astype(dtype)
        if x.dtype.kind == "f":
            x.flat[rng.integers(x.size, size=5)] = [np.inf, -np.inf, np.nan, -np.nan, -0.0]
        axis = int(np.argmax(x.shape))
        check_top_k(x, int(rng.integers(x.shape[axis] + 1)), axis, largest)


@pytest.mark.parametrize("k", [1, 5, 24, 25, 300, 3001])
def test_top_k_of_long_rows_in_any_order(k):
    row = normal(np.random.default_rng(8), 3001)
    x = np.stack([row, np.sort(row), -np.sort(row), row * 0, np.where(row > 1, np.nan, row)])
    check_top_k(x, k, -1, 1)
    check_top_k(x, k, -1, 0)


def test_top_k_as_an_attribute():
    x = normal(np.random.default_rng(9), 3, 8)
    check("TopK", [x], {"k": 3}, opset=9, outputs=2, expected=onnxruntime_oracle)


@pytest.mark.parametrize("op", ["CumSum", "CumProd"])
@pytest.mark.parametrize("exclusive", [0, 1])
@pytest.mark.parametrize("reverse", [0, 1])
def test_running_totals(op, exclusive, reverse):
    rng = np.random.default_rng([10, exclusive, reverse])
    ufunc = np.add if op == "CumSum" else np.multiply
    for dtype in [np.float32] * 6 + [np.float64, np.int32, np.uint32, np.int64, np.uint64]:
        shape = draw_shape(rng)
        is_float = np.dtype(dtype).kind == "f"
        x = (rng.normal(1, 0.1, shape) if is_float else rng.integers(2**62, size=shape)).astype(
            dtype
        )
        axis = int(rng.integers(-x.ndim, x.ndim))
        lines = np.flip(x, axis) if reverse else x
        if exclusive:
            lines = np.delete(np.insert(lines, 0, ufunc.identity, axis), -1, axis)
        totals = ufunc.accumulate(lines, axis, dtype)
        expected = [np.flip(totals, axis) if reverse else totals]
        attrs = {"exclusive": exclusive, "reverse": reverse}
        check(op, [x, np.int32(axis)], attrs, opset=26, expected=expected, rtol=0, atol=0)


def test_cumulative_sum_of_wide_and_empty_tensors():
    for x in (normal(np.random.default_rng(11), 70, 1100), np.zeros((0, 3), np.float32)):
        check("CumSum", [x, np.int64(0)], expected=[x.cumsum(0)])


MATRIX = np.zeros((2, 3), np.float32)


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "message"),
    [
        ("ReduceSum", [MATRIX, ints(2)], {}, "axis 2 is out of range for rank 2"),
        ("ReduceSum", [MATRIX, ints(-(2**63))], {}, "out of range"),
        ("ReduceSum", [MATRIX, np.zeros(1, np.float32)], {}, "input 1 has type float"),
        ("ReduceSum", [MATRIX > 0], {}, "input 0 has type bool"),
        ("ReduceMean", [MATRIX], {"axes": [0]}, "attribute 'axes' is not known"),
        ("ArgMax", [MATRIX], {"axis": -3}, "axis -3 is out of range"),
        ("ArgMin", [MATRIX[:0]], {}, r"axis 0 of \[0,3\] is empty"),
        ("TopK", [MATRIX, ints(4)], {}, "k is 4"),
        ("TopK", [MATRIX, ints(-1)], {}, "k is -1"),
        ("TopK", [MATRIX, ints(1, 1)], {}, "one element"),
        ("CumSum", [MATRIX, ints(2)], {}, "axis 2 is out of range"),
        ("CumSum", [MATRIX, ints()], {}, "one element"),
        ("CumSum", [MATRIX, ints(0)], {"reverse": 2}, "reverse"),
    ],
)
def test_bad_input_is_named(op, inputs, attrs, message):
    with pytest.raises(REFUSALS, match=f"tested.*{message}"):
        run(op, inputs, attrs)
