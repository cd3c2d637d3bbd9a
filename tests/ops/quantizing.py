"""Seeded draws of quantised tensors and of their parameters."""

import ml_dtypes
import numpy as np


def draw_byte_type(rng):
    return [np.uint8, np.int8][rng.integers(2)]


def draw_integers(rng, shape, dtype):
    """Over the type's whole range."""
    limits = ml_dtypes.iinfo(dtype)
    return np.asarray(rng.integers(limits.min, limits.max + 1, shape)).astype(dtype)


def draw_scales(rng, shape):
    return np.asarray(rng.uniform(0.01, 0.1, shape), np.float32)


def requantize(sums, scale, zero_point):
    limits = np.iinfo(zero_point.dtype)
    rounded = np.rint(sums.astype(np.float32) * scale) + zero_point
    return np.clip(rounded, limits.min, limits.max).astype(zero_point.dtype)
