"""Fixtures for all tests. The build under test is the one whose Python package is on the path."""

import os
import re
import subprocess
from pathlib import Path

import onnx
import pytest

import ferrule

# onnxruntime, which many tests compare with, would otherwise report to its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Skips a test that fails for want of an optional library. CI has them, and allows no skips."""
    try:
        return (yield)
    except Exception as failure:
        for error in failure, failure.__context__:
            if isinstance(error, ferrule.NotImplemented) and "; install " in str(error):
                pytest.skip(str(error))
        raise


@pytest.fixture(scope="session")
def parse_model():
    """Makes a ModelProto from a graph in ONNX's text syntax."""
    header = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3]>'
    return lambda graph: onnx.parser.parse_model(header + graph)


@pytest.fixture(scope="session")
def build_dir():
    folder = Path(ferrule.__file__).parents[2]
    assert (folder / "CMakeCache.txt").exists(), "set PYTHONPATH to <build>/python"
    return folder


@pytest.fixture(scope="session")
def ferrule_binary(build_dir):
    """The path of the `ferrule` command."""
    return build_dir / "ferrule"


@pytest.fixture
def run_ferrule(ferrule_binary, tmp_path):
    """Runs the command in the test's temporary folder, and checks its exit status."""

    def run(*arguments, status=0):
        # A sanitized command brings its own runtime and, unlike Python, can be checked for leaks.
        # Its findings get an exit status that no test expects.
        environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
        environment["LSAN_OPTIONS"] = "exitcode=99"
        environment["UBSAN_OPTIONS"] = "exitcode=99:print_stacktrace=1"
        result = subprocess.run(
            [ferrule_binary, *map(str, arguments)],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            encoding="utf-8",
        )
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture
def program_steps(capfd):
    """Counts, by operator, the steps that a warm run of a model (a path or bytes) executes."""

    def count(model, level=ferrule.GraphOptimizationLevel.ORT_ENABLE_ALL, **keywords):
        options = ferrule.SessionOptions()
        options.graph_optimization_level = level
        options.log_severity_level = 1
        capfd.readouterr()
        ferrule.InferenceSession(model, options, **keywords)
        listed = re.search(r"program: \d+ steps:(.*)", capfd.readouterr().err)[1]
        return {name: int(number) for name, number in re.findall(r"(\w+) x(\d+)", listed)}

    return count
