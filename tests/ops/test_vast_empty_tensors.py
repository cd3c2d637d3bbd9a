"""An empty tensor may have a vast dimension, along which no operator may walk."""

import numpy as np
import pytest
from harness import check

VAST = 2**40
WIDE = 2**28


def test_max_roi_pool():
    inputs = [np.ones((1, 1, VAST, 0), np.float32), np.float32([[0, 0, 0, 1e12, 1e12]])]
    expected = [np.zeros((1, 1, 1, 1), np.float32)]
    check("MaxRoiPool", inputs, {"pooled_shape": [1, 1]}, expected=expected)


@pytest.mark.parametrize(("op", "channels"), [("Conv", (1, 0)), ("ConvTranspose", (0, 1))])
def test_convolution_without_input_channels_gives_its_bias(op, channels):
    inputs = [np.ones((1, 0, 2, 2)), np.ones((*channels, WIDE, WIDE)), np.float64([3])]
    check(op, inputs, {"auto_pad": "SAME_UPPER"}, expected=[np.full((1, 1, 2, 2), 3.0)])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_training_batch_normalization(dtype):
    x, one, nan = np.ones((VAST, 1, 0), dtype), np.ones(1, dtype), np.full(1, np.nan, dtype)
    inputs = [x, one, one, one, one]
    check("BatchNormalization", inputs, {"training_mode": 1}, outputs=3, expected=[x, nan, nan])
