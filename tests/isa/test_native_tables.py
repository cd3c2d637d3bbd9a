"""Every table of kernels that this processor can run, through FERRULE_ISA."""

import kernel_models
import numpy as np
import onnx
import pytest


@pytest.fixture
def on_each_table(run_ferrule, tmp_path, monkeypatch):
    def outputs(model, feeds):
        onnx.save(model, tmp_path / "model.onnx")
        for name, array in feeds.items():
            np.save(tmp_path / f"{name}.npy", array)
        for table in kernel_models.TABLES:
            monkeypatch.setenv("FERRULE_ISA", table)
            run_ferrule("run", "-o", table, "model.onnx", *(f"{name}={name}.npy" for name in feeds))
            yield {file.stem: np.load(file) for file in (tmp_path / table).iterdir()}

    return outputs


def test_integer_sums_are_exact_over_the_whole_range(on_each_table):
    model, feeds, expected = kernel_models.extreme_sums()
    for found in on_each_table(model, feeds):
        for name, wanted in expected.items():
            np.testing.assert_array_equal(found[name], wanted, name)


@pytest.mark.parametrize("family", [kernel_models.integers, kernel_models.narrow_weights])
def test_tables_agree(on_each_table, family):
    portable, *others = on_each_table(*kernel_models.make(family))
    for found in others:
        for name, wanted in portable.items():
            margin = 1e-5 * np.abs(wanted).max() if wanted.dtype.kind == "f" else 0
            np.testing.assert_allclose(found[name], wanted, 0, margin, err_msg=name)
