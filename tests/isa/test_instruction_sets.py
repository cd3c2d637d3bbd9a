"""The NEON kernels under qemu, and the AVX-512 ones through SIMDe, against this processor's own."""

import os
import random
import sys
from pathlib import Path

import kernel_models
import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

pytestmark = pytest.mark.full

TESTS = Path(__file__).parents[1]
BACKEND_CASES = Path(onnx.__file__).parent / "backend/test/data"
SAMPLE_SIZE = 150
# Parts of the names of the cases whose operators have kernels.
KERNEL_WORDS = (
    *("attention", "cast", "conv", "dft", "gelu", "gemm", "gru", "linear", "lstm", "matmul"),
    *("norm", "pool", "reduce", "resize", "rotary", "softmax", "transpose"),
)
NUMPY_TYPES = {*range(TensorProto.FLOAT, TensorProto.UINT64 + 1)} - {TensorProto.STRING}


@pytest.fixture
def compare(rig, ferrule_binary, run_checked, tmp_path):
    """Runs a model on both builds. On the rig, the thread count must not change a bit."""

    def outputs(command, folder, *arguments):
        run_checked(*command, "run", "-o", folder, *arguments, cwd=tmp_path)
        return {file.stem: np.load(file) for file in (tmp_path / folder).iterdir()}

    def check(model, feeds, *options, tolerance=1e-5):
        arguments = [*options, model]
        for index, (name, array) in enumerate(feeds.items()):
            np.save(tmp_path / f"{index}.npy", array)
            arguments.append(f"{name}={index}.npy")
        expected = outputs([ferrule_binary], "native", *arguments)
        alone = outputs(rig.command, "alone", "-t", 1, *arguments)
        threaded = outputs(rig.command, "threaded", "-t", 3, *arguments)
        assert expected
        assert alone.keys() == expected.keys()
        for name, wanted in expected.items():
            np.testing.assert_array_equal(threaded[name], alone[name], name, strict=True)
            assert_close(alone[name], wanted, tolerance, name)

    return check


def assert_close(actual, expected, tolerance, name):
    """Sums may be in another order, so an error counts against the typical size of a result."""
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected, name, strict=True)
        return
    tolerance = max(tolerance, np.finfo(expected.dtype).eps)
    sizes = np.abs(expected[np.isfinite(expected) & (expected != 0)]).astype(np.float64)
    margin = tolerance * np.median(sizes) if sizes.size else 0
    np.testing.assert_allclose(actual, expected, tolerance, margin, err_msg=name, strict=True)


def sample_backend_cases():
    def has_numpy_types(folder):
        graph = onnx.load(folder / "model.onnx").graph
        return {p.type.tensor_type.elem_type for p in (*graph.input, *graph.output)} <= NUMPY_TYPES

    folders = [
        model.parent
        for model in sorted(BACKEND_CASES.glob("*/*/model.onnx"))
        if any(word in model.parent.name.lower() for word in KERNEL_WORDS)
    ]
    random.Random(0).shuffle(folders)
    return [*filter(has_numpy_types, folders[: 2 * SAMPLE_SIZE])][:SAMPLE_SIZE]


def test_the_rig_runs_its_own_kernels(rig, run_checked):
    assert rig.isa in run_checked(*rig.command, "--version")
    capped = run_checked(*rig.command, "--version", env=os.environ | {"FERRULE_ISA": "scalar"})
    assert "scalar" in capped


def test_c_tests(rig, run_checked):
    if not (rig.folder / "tests/test_product").exists():
        pytest.skip(f"{rig.isa}: no cmocka for it (Debian: libcmocka-dev, libcmocka-dev:arm64)")
    run_checked("ctest", "--output-on-failure", "--no-tests=error", cwd=rig.folder)


@pytest.mark.parametrize("family", kernel_models.FAMILIES)
def test_kernels(compare, family, tmp_path):
    model, feeds = kernel_models.make(family)
    onnx.save(model, tmp_path / "model.onnx")
    compare("model.onnx", feeds)


def test_integer_sums_over_the_whole_range(compare, tmp_path):
    """test_native_tables.py holds this processor's to int64 arithmetic."""
    model, feeds, _ = kernel_models.extreme_sums()
    onnx.save(model, tmp_path / "model.onnx")
    compare("model.onnx", feeds)


@pytest.mark.parametrize("family", [kernel_models.products, kernel_models.convolutions])
def test_fast_precision(compare, family, tmp_path):
    """A last bit in a section's scale changes how its elements round."""
    model, feeds = kernel_models.make(family)
    onnx.save(model, tmp_path / "model.onnx")
    compare("model.onnx", feeds, "--precision", "fast", tolerance=2e-3)


@pytest.mark.parametrize("case", sample_backend_cases(), ids=lambda folder: folder.name)
def test_backend_case(compare, case):
    graph = onnx.load(case / "model.onnx").graph
    initializers = {tensor.name for tensor in graph.initializer}
    names = [port.name for port in graph.input if port.name not in initializers]
    feeds = {
        name: numpy_helper.to_array(onnx.load_tensor(case / f"test_data_set_0/input_{index}.pb"))
        for index, name in enumerate(names)
    }
    compare(case / "model.onnx", feeds)


@pytest.mark.parametrize("rig", ["avx512"], indirect=True)
def test_operator_suite(rig, run_checked):
    """This build runs natively, so Python can load it."""
    environment = os.environ | {"PYTHONPATH": str(rig.folder / "python")}
    run_checked(sys.executable, "-m", "pytest", "-q", TESTS / "ops", env=environment)
