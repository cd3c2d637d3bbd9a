"""ONNX's backend suite on a GPU provider: each case passes, wherever its nodes run."""

from pathlib import Path

import onnx
import pytest
from on_gpu import ALL, IS_IN_PAGE, NAME, OFF, gpu_session, kernels_of, profile
from test_backend_suite import (
    CASES,
    KNOWN_FAILURES,
    assert_matches,
    read_known_failures,
    read_values,
)

import ferrule

PINNED_ONNX = "1.22.0"
DOCS = Path(__file__).parents[2] / "docs"

# These need libraries that WebAssembly cannot load, and no GPU takes them.
NEED_LIBRARIES = read_known_failures(Path(__file__).parents[1] / "wasm" / "known_failures.txt")

# Operators spelled out as functions need many kernels each, and meet no new lowering.
SLOW = pytest.mark.full


def load_case(name):
    folder = CASES[name]
    graph = onnx.load(folder / "model.onnx").graph
    initializers = {tensor.name for tensor in graph.initializer}
    ports = [port for port in graph.input if port.name not in initializers]
    data_set = folder / "test_data_set_0"
    values = read_values(data_set, "input", ports)
    feeds = {port.name: value for port, value in zip(ports, values, strict=False)}
    return folder / "model.onnx", feeds, read_values(data_set, "output", graph.output)


def skip_unless_the_cpu_passes(path, feeds, expected):
    try:
        assert_matches(ferrule.InferenceSession(path).run(None, feeds), expected, "output")
    except Exception as failure:
        pytest.skip(f"a case of another release of onnx, which fails on the CPU too: {failure}")


def as_parameter(name, level):
    is_slow = level == OFF or "expanded" in name or "." in name
    return pytest.param(name, level, id=f"{name}-{level.name}", marks=[SLOW] if is_slow else [])


@pytest.mark.parametrize(
    ("name", "level"),
    [
        as_parameter(name, level)
        for name in CASES
        if name not in KNOWN_FAILURES and not (IS_IN_PAGE and name in NEED_LIBRARIES)
        for level in (ALL, OFF)
    ],
)
def test_case(name, level):
    path, feeds, expected = load_case(name)
    if onnx.__version__ != PINNED_ONNX:
        skip_unless_the_cpu_passes(path, feeds, expected)
    assert_matches(gpu_session(path, level).run(None, feeds), expected, "output")


def read_table(page, heading):
    """The rows of the first table after the heading."""
    table = (
        (DOCS / page)
        .read_text("utf-8")
        .partition(heading)[2]
        .partition("\n|")[2]
        .partition("\n\n")[0]
    )
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in table.splitlines()]


def listed_operators():
    if NAME == "dml":
        # The suite wants the statistics of LayerNormalization, which only the CPU then gives.
        _, _, *rows = read_table("directml.md", "## What runs where\n")
        return {name for row in rows for name in row[0].split(", ")} - {"LayerNormalization"}
    header, _, *rows = read_table("operators.md", "### ai.onnx\n")
    listed = {row[0] for row in rows if row[header.index(NAME)] == "yes"}
    return listed - {"SimplifiedLayerNormalization"}  # which the suite lacks


@pytest.mark.skipif(onnx.__version__ != PINNED_ONNX, reason="needs the pinned release of onnx")
def test_the_table_lists_the_operators_that_run_on_the_device():
    waiting = listed_operators()
    assert len(waiting) >= (90 if NAME == "dml" else 100)
    for name, folder in CASES.items():
        nodes = [] if "expanded" in name else onnx.load(folder / "model.onnx").graph.node
        if len(nodes) == 1 and nodes[0].op_type in waiting and name not in KNOWN_FAILURES:
            path, feeds, _ = load_case(name)
            if kernels_of(profile(path, feeds, OFF)[1]):
                waiting.remove(nodes[0].op_type)
    assert waiting == set()
