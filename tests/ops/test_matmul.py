"""MatMul and Gemm, against NumPy in double precision."""

import ml_dtypes
import numpy as np
import pytest
from harness import check, normal, run

from ferrule import Fail, InvalidGraph

SIZES = [1, 2, 3, 5, 6, 7, 8, 9, 15, 16, 17, 24, 31, 33, 64, 70]


def product(a, b):
    return np.asarray(a.astype(np.float64) @ b.astype(np.float64))


@pytest.mark.parametrize("seed", range(60))
def test_matmul_of_broadcast_stacks(seed):
    rng = np.random.default_rng(seed)
    rows, depth, columns = rng.choice(SIZES, 3)
    batch = rng.integers(1, 4, rng.integers(0, 4))

    def stack():
        return [size if rng.random() < 0.7 else 1 for size in batch[rng.integers(0, 2) :]]

    a = normal(rng, depth) if seed % 7 == 0 else normal(rng, *stack(), rows, depth)
    b = normal(rng, depth) if seed % 5 == 0 else normal(rng, *stack(), depth, columns)
    check("MatMul", [a, b], expected=[product(a, b).astype(np.float32)], atol=2e-5)


@pytest.mark.parametrize(
    ("rows", "depth", "columns"), [(1, 2500, 300), (13, 2100, 90), (600, 40, 50), (300, 600, 210)]
)
def test_matmul_across_cache_blocks(rows, depth, columns):
    rng = np.random.default_rng(0)
    a, b = normal(rng, rows, depth), normal(rng, depth, columns)
    check("MatMul", [a, b], expected=[product(a, b).astype(np.float32)], atol=depth * 3e-7)


@pytest.mark.parametrize("rows", [1, 13])
def test_a_long_sum_is_about_as_exact_as_a_short_one(rows):
    rng = np.random.default_rng(0)

    def error(depth):
        a, b = normal(rng, rows, depth), normal(rng, depth, 128)
        exact = product(a, b)
        return np.linalg.norm(run("MatMul", [a, b])[0] - exact) / np.linalg.norm(exact)

    # One running sum would be eight times as inexact.
    assert error(32768) < 2 * error(512)


@pytest.mark.parametrize("depth", [700, 1100, 1500, 2600])
def test_a_row_does_not_depend_on_the_batch_it_is_in(depth):
    rng = np.random.default_rng(0)
    a, b = normal(rng, 20, depth), normal(rng, depth, 77)
    (whole,) = run("MatMul", [a, b])
    for rows in range(1, 8):
        np.testing.assert_array_equal(run("MatMul", [a[:rows], b])[0], whole[:rows])


@pytest.mark.parametrize(
    "dtype", [np.float16, ml_dtypes.bfloat16, np.float64, np.int32, np.uint32, np.int64, np.uint64]
)
@pytest.mark.parametrize("op", ["MatMul", "Gemm"])
def test_every_type(op, dtype):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(0, 5, shape).astype(dtype) for shape in [(4, 9), (9, 18)])
    check(op, [a, b], expected=[product(a, b).astype(dtype)], rtol=0, atol=0)


def test_int64_is_exact_beyond_53_bits():
    a, b = np.array([[2**60 + 1, 3]]), np.array([[3], [-1]])
    check("MatMul", [a, b], expected=[a @ b])
    check("Gemm", [a, b, np.array([1])], expected=[a @ b + 1])


@pytest.mark.parametrize("shapes", [((0, 3), (3, 4)), ((2, 0), (0, 4)), ((2, 2, 0), (2, 0, 3))])
def test_empty_operands(shapes):
    a, b = (np.zeros(shape, np.float32) for shape in shapes)
    check("MatMul", [a, b], expected=[a @ b])


def test_nan_and_infinity_pass_through():
    a = np.array([[np.inf, 1], [np.nan, 1], [1, 1]], np.float32)
    b = np.array([[1, -1, 0], [1, 1, 1]], np.float32)
    expected = [[np.inf, -np.inf, np.nan], [np.nan] * 3, [2, 0, 1]]
    check("MatMul", [a, b], expected=[np.array(expected, np.float32)])


@pytest.mark.parametrize("seed", range(48))
def test_gemm(seed):
    rng = np.random.default_rng(seed)
    rows, depth, columns = rng.choice(SIZES, 3)
    dtype = np.float64 if seed % 8 == 7 else np.float32
    a, b = normal(rng, rows, depth, dtype=dtype), normal(rng, depth, columns, dtype=dtype)
    c_shape = [None, (), (columns,), (1, columns), (rows, 1), (rows, columns)][seed % 6]
    c = None if c_shape is None else normal(rng, *c_shape, dtype=dtype)
    alpha, beta = float(rng.choice([1, 1, -0.5])), float(rng.choice([1, 1, 0, 2]))
    flip_a, flip_b = (int(flag) for flag in rng.integers(0, 2, 2))
    expected = alpha * product(a, b) + (0 if c is None else beta * c)
    check(
        "Gemm",
        [a.T.copy() if flip_a else a, b.T.copy() if flip_b else b, c],
        {"alpha": alpha, "beta": beta, "transA": flip_a, "transB": flip_b},
        expected=[expected.astype(dtype)],
        atol=2e-5,
    )


def test_mismatches_are_named():
    a = np.zeros((2, 3), np.float32)
    with pytest.raises(Fail, match=r"'tested'.*\[2,3\] and \[2,3\] cannot be multiplied"):
        run("MatMul", [a, a])
    with pytest.raises(Fail, match=r"\[2,3\], which does not broadcast to \[2,2\]"):
        run("Gemm", [a, a, a], {"transB": 1})
    with pytest.raises(InvalidGraph, match="input 1 has type double, but input 0 has float"):
        run("MatMul", [a, a.T.astype(np.float64)])
