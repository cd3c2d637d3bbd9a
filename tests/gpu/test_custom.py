"""Custom operators run on the CPU, between nodes that stay on the device."""

import json
from pathlib import Path

import numpy as np
import pytest
from custom_libraries import parse, plain_library
from harness import normal
from on_gpu import CPU, DOWNLOAD, GPU, UPLOAD, open_session, operators_on

import ferrule


@pytest.mark.usefixtures("stand_in")  # a real GPU's machine may be offline, and lack the header
def test_values_cross_to_a_custom_operator_and_back(rng, tmp_path):
    model = parse("""g (float[N, 8] x, float[8, 8] w) => (float[N, 8] y) {
        product = MatMul(x, w)
        copied = test.Copy(product)
        again = MatMul(copied, w)
        y = test.Double(again)
    }""")
    options = ferrule.SessionOptions()
    options.register_custom_ops_library(plain_library("ferrule"))
    options.enable_profiling, options.profile_file_prefix = True, f"{tmp_path}/p"
    session = open_session(model.SerializeToString(), options, {})
    w = normal(rng, 8, 8)
    for rows in 3, 3, 3, 5:
        x = normal(rng, rows, 8)
        (y,) = session.run(None, {"x": x, "w": w})
        np.testing.assert_allclose(y, 2 * x @ w @ w, rtol=1e-4, atol=1e-5)

    events = json.loads(Path(session.end_profiling()).read_text())
    steps = [event["args"] for event in events if event["cat"] == "Node"]
    assert operators_on(CPU, steps) == ["Copy", "Double"] * 4
    one_run = [UPLOAD, UPLOAD, "MatMul", DOWNLOAD, UPLOAD, "MatMul", DOWNLOAD]
    assert operators_on(GPU, steps) == one_run * 4
