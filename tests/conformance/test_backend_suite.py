"""Runs every case of the installed onnx package's backend suite, with optimisation off and on.

A case in known_failures.txt must fail, unless by luck, and any other must pass.
"""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import ferrule.backend
from ferrule import GraphOptimizationLevel

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
LEVELS = {
    "off": GraphOptimizationLevel.ORT_DISABLE_ALL,
    "all": GraphOptimizationLevel.ORT_ENABLE_ALL,
}

# The tolerances of onnx's own runner.
RTOL = 1e-3
ATOL = 1e-7

READERS = {
    "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
    "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
    "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
    "map_type": (onnx.MapProto, numpy_helper.to_dict),
}


def find_cases():
    """Names repeat between the suite's folders, so those outside node/ carry their folder's."""
    folders = sorted(model.parent for model in DATA.glob("*/*/model.onnx"))
    return {f.name if f.parent.name == "node" else f"{f.parent.name}.{f.name}": f for f in folders}


def read_known_failures(path):
    lines = path.read_text().splitlines()
    entries = (line.partition(":") for line in lines if line and not line.startswith("#"))
    return {case: reason.strip() for case, _, reason in entries}


CASES = find_cases()
KNOWN_FAILURES = read_known_failures(Path(__file__).with_name("known_failures.txt"))


def read_values(folder, prefix, ports):
    values = []
    for index in range(len(list(folder.glob(f"{prefix}_*.pb")))):
        message, convert = READERS[ports[index].type.WhichOneof("value")]
        values.append(convert(message.FromString((folder / f"{prefix}_{index}.pb").read_bytes())))
    return values


def assert_matches(actual, expected, where):
    if expected is None:
        assert actual is None, where
    elif isinstance(expected, list):
        assert isinstance(actual, list), where
        assert len(actual) == len(expected), where
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_matches(*pair, f"{where}[{index}]")
    else:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), where
        if expected.dtype.kind in "Obiu":
            np.testing.assert_array_equal(actual, expected, err_msg=where)
        else:
            wide = np.complex128 if expected.dtype.kind == "c" else np.float64
            np.testing.assert_allclose(
                actual.astype(wide), expected.astype(wide), RTOL, ATOL, err_msg=where
            )


def run_case(folder, level, prepare=ferrule.backend.prepare):
    graph = onnx.load(folder / "model.onnx").graph
    initializers = {tensor.name for tensor in graph.initializer}
    inputs = [port for port in graph.input if port.name not in initializers]
    model = prepare(folder / "model.onnx", graph_optimization_level=level)
    data_sets = sorted(folder.glob("test_data_set_*"))
    assert data_sets
    for data_set in data_sets:
        actual = model.run(read_values(data_set, "input", inputs))
        assert_matches(list(actual), read_values(data_set, "output", graph.output), "output")


def as_parameter(case, known_failures=KNOWN_FAILURES):
    reason = known_failures.get(case)
    # Without a seed, one draw in 160 is the expected one.
    is_certain = "bernoulli" not in case or "seed" in case
    failure = pytest.mark.xfail(reason=reason, strict=is_certain)
    return pytest.param(case, marks=failure if reason else ())


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("case", [as_parameter(case) for case in CASES])
def test_case(case, level):
    run_case(CASES[case], LEVELS[level])


def test_the_suite_is_the_pinned_one():
    assert (onnx.__version__, len(CASES)) == ("1.22.0", 1905)


def test_known_failures_are_cases_with_reasons():
    assert KNOWN_FAILURES.keys() <= CASES.keys()
    assert all(KNOWN_FAILURES.values())
