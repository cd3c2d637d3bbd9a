import numpy as np
import onnx
import pytest


@pytest.fixture
def save_model(tmp_path, parse_model):
    """Saves a ModelProto, or a graph in ONNX's text syntax, as m.onnx."""

    def save(model):
        onnx.save(parse_model(model) if isinstance(model, str) else model, tmp_path / "m.onnx")

    return save


@pytest.fixture
def subtractor(tmp_path, save_model):
    """Saves m.onnx, and a.npy and b.npy to feed it."""
    save_model(
        """g (float[batch, 2] a, float[batch, 2] b) => (float[batch, 2] diff, float[batch, 2] neg)
           { diff = Sub(a, b)  neg = Neg(a) }"""
    )
    np.save(tmp_path / "a.npy", np.float32([[5, 8]]))
    np.save(tmp_path / "b.npy", np.float32([[1, 2]]))
