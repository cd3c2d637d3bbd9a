"""The benchmark of scaling, and that memory grows no faster than the graph."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ferrule
from bench.large_graphs import GRAPHS

NODES = 2000


@pytest.mark.parametrize("name", GRAPHS)
def test_a_large_graph_fits_in_memory_that_suits_its_size(tmp_path, name):
    feeds = GRAPHS[name](tmp_path / "m.onnx", NODES)
    options = ferrule.SessionOptions()
    options.add_session_config_entry("ferrule.memory_limit", f"{8 * NODES}K")
    outputs = ferrule.InferenceSession(tmp_path / "m.onnx", options).run(None, feeds)
    options.graph_optimization_level = ferrule.GraphOptimizationLevel.ORT_DISABLE_ALL
    expected = ferrule.InferenceSession(tmp_path / "m.onnx", options).run(None, feeds)
    np.testing.assert_allclose(outputs, expected, rtol=2 * np.finfo(outputs[0].dtype).resolution)


def test_the_report():
    arguments = [
        "--parts",
        "graphs",
        "weights",
        "--graphs",
        "fan",
        "--nodes",
        "100",
        "--megabytes",
        "10",
    ]
    command = [sys.executable, "-m", "bench.scaling", *arguments]
    text = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    rows = [line.split("|")[1:-1] for line in text.splitlines() if line.startswith("|")]
    assert [row[0].strip() for row in rows[2::3]] == ["fan", "1 MB, 10 MB"]
    assert float(rows[-1][2].split(",")[1]) >= 10
