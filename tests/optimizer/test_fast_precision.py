"""precision=fast: products as exact as TF32, whatever the scale of the numbers."""

import numpy as np
import pytest
from harness import make_model, node_model, normal
from onnx import helper

import ferrule


def run(model, feeds, precision, threads=1):
    options = ferrule.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("ferrule.precision", precision)
    return ferrule.InferenceSession(model.SerializeToString(), options).run(None, feeds)[0]


def errors(model, feeds, axis=None):
    exact, fast = (run(model, feeds, p).astype(np.float64) for p in ("exact", "fast"))
    np.testing.assert_array_equal(run(model, feeds, "fast", threads=3), fast)
    return np.linalg.norm(fast - exact, axis=axis) / np.linalg.norm(exact, axis=axis)


@pytest.mark.parametrize("depth", [32, 33, 255, 256, 257, 700, 2500])
@pytest.mark.parametrize("rows", [1, 2, 3, 4, 5, 23])
def test_matrix_products(rows, depth):
    rng = np.random.default_rng(depth)
    inputs = [normal(rng, rows, depth), normal(rng, depth, 32 + 11 * rows)]
    assert 1e-6 < errors(*node_model("MatMul", inputs, fed=1)) < 3e-4


@pytest.mark.parametrize("seed", range(12))
def test_convolutions_with_their_epilogues(seed):
    rng = np.random.default_rng(seed)
    channels, size = int(rng.choice([32, 45, 300])), seed % 3 + 1
    constants = {"w": normal(rng, 40, channels, size, size), "b": normal(rng, 40)}
    nodes = [
        helper.make_node("Conv", ["x", "w", "b"], ["k"], strides=[2, 1], pads=[1, 0, seed % 2, 1]),
        helper.make_node("Relu", ["k"], ["y"]),
    ]
    feeds = {"x": normal(rng, 2, channels, 9, 8)}
    assert 1e-6 < errors(make_model(nodes, feeds, ["y"], constants), feeds) < 3e-4


def test_each_row_and_column_has_its_own_scale():
    rng = np.random.default_rng(0)
    scales = np.float32(10) ** np.linspace(-28, 15, 64, dtype=np.float32)
    a, b = normal(rng, 64, 256), normal(rng, 256, 64)
    assert errors(*node_model("MatMul", [a * scales[:, None], b], fed=1), axis=1).max() < 3e-3
    assert errors(*node_model("MatMul", [a, b * scales], fed=1), axis=0).max() < 3e-3


@pytest.mark.parametrize("scale", [1, 1e-20, 1e-23])
def test_parallel_operands_do_not_overflow(scale):
    signs = np.sign(normal(np.random.default_rng(0), 256))
    for vector in (
        signs,
        np.eye(256, dtype=np.float32)[7],
        np.repeat(np.float32([1, 0]), [2, 254]),
    ):
        inputs = [np.stack([vector, -vector]) * np.float32(scale), np.tile(vector[:, None], 32)]
        assert errors(*node_model("MatMul", inputs, fed=1)) < 3e-3


@pytest.mark.parametrize("value", [np.inf, np.nan, 1e30])
@pytest.mark.parametrize("operand", [0, 1])
def test_what_cannot_be_scaled_takes_the_exact_path(operand, value):
    rng = np.random.default_rng(0)
    inputs = [normal(rng, 5, 64), normal(rng, 64, 48)]
    inputs[operand][3, 9] = value
    model, feeds = node_model("MatMul", inputs, fed=1)
    np.testing.assert_array_equal(run(model, feeds, "fast"), run(model, feeds, "exact"))
