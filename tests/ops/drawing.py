"""Seeded draws of shapes and of tensors of every element size, for operators that move data."""

import ml_dtypes
import numpy as np
import pytest

DTYPES = [
    np.float32,
    np.float64,
    np.float16,
    ml_dtypes.bfloat16,
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.int4,
    np.uint8,
    np.int16,
    np.int32,
    np.int64,
    np.bool_,
    np.complex128,
    object,
]


def seeded(test):
    """Runs a test with each of several seeds for its `rng`."""
    return pytest.mark.parametrize("rng", range(25), indirect=True)(test)


def ints(*items):
    return np.array(items, np.int64)


def draw_shape(rng, least_rank=1, most_rank=4, may_be_empty=True):
    shape = rng.integers(1, 6, rng.integers(least_rank, most_rank + 1)).tolist()
    if may_be_empty and shape and rng.random() < 0.1:
        shape[rng.integers(len(shape))] = 0
    return shape


def draw_axis(rng, rank):
    return int(rng.integers(-rank, rank))


def draw_dtype(rng):
    return DTYPES[rng.integers(len(DTYPES))]


def draw_tensor(rng, shape, dtype=None):
    dtype = dtype or draw_dtype(rng)
    most = {np.bool_: 2, ml_dtypes.int4: 8}.get(dtype, 100)
    numbers = np.asarray(rng.integers(0, most, shape))
    if dtype is object:
        return numbers.astype(str).astype(object)
    if dtype is np.complex128:
        return np.asarray(numbers + 1j * (numbers % 3))
    return numbers.astype(np.float32).astype(dtype)


def counting(*shape, dtype=np.float32):
    """Elements that tell their places apart."""
    return np.arange(np.prod(shape, dtype=int)).astype(dtype).reshape(shape)


def blank(dtype):
    return np.array("", object) if dtype.kind == "O" else np.zeros((), dtype)
