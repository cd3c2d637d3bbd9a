"""The shared lowering on a device whose kernels only gather, as WebGL's do."""

import subprocess

import numpy as np
import onnx
import pytest
from harness import make_model, normal
from on_gpu import node
from test_models import SMALL, TOLERANCE, fetch

import ferrule
from bench import accuracy


@pytest.fixture
def assert_gathers(build_dir, tmp_path):
    def check(path, feeds):
        for name, array in feeds.items():
            np.save(tmp_path / f"{name}.npy", array)
        subprocess.run([build_dir / "tests" / "gather_only", path], cwd=tmp_path, check=True)
        on_cpu = ferrule.InferenceSession(path)
        outputs = [np.load(tmp_path / f"{port.name}.npy") for port in on_cpu.get_outputs()]
        assert accuracy.worst_error(outputs, on_cpu.run(None, feeds)) <= TOLERANCE

    return check


def test_rows_products_and_convolutions(assert_gathers, rng, tmp_path):
    feeds = {"x": normal(rng, 2, 3, 5, 40)}
    nodes = [
        node("Conv", "x w", "c", pads=[1, 1, 1, 1]),
        node("Softmax", "c", "s", axis=2),
        node("MatMul", "s m", "p"),
        node("LayerNormalization", "p scale", "n"),
        node("Relu", "n", "y"),
    ]
    weights = {"w": normal(rng, 4, 3, 3, 3), "m": normal(rng, 40, 40), "scale": normal(rng, 40)}
    onnx.save(make_model(nodes, feeds, ["y"], weights), tmp_path / "model.onnx")
    assert_gathers(tmp_path / "model.onnx", feeds)


@pytest.mark.full
@pytest.mark.parametrize("name", SMALL)
def test_model(assert_gathers, name, driver):
    assert_gathers(fetch(name, driver), SMALL[name][0][0].feeds())
