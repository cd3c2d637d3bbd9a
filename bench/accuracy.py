"""How far one engine's answer is from another's."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.engines import Outputs


def relative_error(found: NDArray[Any], expected: NDArray[Any]) -> float:
    """|found - expected| / |expected| in the L2 norm; infinite for a wrong shape or a NaN."""
    if found.shape != expected.shape:
        return math.inf
    exact = expected.astype(np.float64)
    distance, size = float(np.linalg.norm(found - exact)), float(np.linalg.norm(exact))
    if distance == 0:
        return 0.0
    return distance / size if size > 0 and math.isfinite(distance) else math.inf


def worst_error(found: Outputs, expected: Outputs) -> float:
    """The largest relative error of any output, so that a big one cannot hide a small one."""
    if len(found) != len(expected):
        return math.inf
    return max(map(relative_error, found, expected))
