"""A timeout may cut any operator's jobs short. cut_jobs.c does so for the backend suite's nodes."""

import os
import subprocess

import onnx
from test_backend_suite import CASES, KNOWN_FAILURES


def with_constant_inputs(folder):
    model = onnx.load(folder / "model.onnx")
    for index, port in enumerate(model.graph.input):
        if not port.type.HasField("tensor_type"):
            return None
        tensor = onnx.load_tensor(folder / "test_data_set_0" / f"input_{index}.pb")
        tensor.name = port.name
        model.graph.initializer.append(tensor)
    del model.graph.input[:]
    return model


def test_no_operator_follows_the_results_of_a_job_that_was_cut(build_dir, tmp_path):
    names = []
    for name, folder in CASES.items():
        is_plain = folder.parent.name == "node" and "expanded" not in name
        if is_plain and name not in KNOWN_FAILURES and (model := with_constant_inputs(folder)):
            onnx.save(model, tmp_path / name)
            names.append(name)
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    command = [build_dir / "tests" / "cut_jobs", *names]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-1000:]
    assert int(result.stdout) > 10 * len(names) > 10_000
