import subprocess
import sys
import textwrap

import onnxruntime
import pytest
from onnx import helper

import ferrule


@pytest.fixture(params=[ferrule, onnxruntime], ids=lambda package: package.__name__)
def runtime(request):
    """Each package in turn, for the test_api files: what they assert holds for both."""
    return request.param


@pytest.fixture
def options_of():
    """Makes SessionOptions with the given fields."""

    def options_of(package=ferrule, **fields):
        options = package.SessionOptions()
        for name, value in fields.items():
            setattr(options, name, value)
        return options

    return options_of


@pytest.fixture
def fresh_python():
    """Runs a script in a new process, where settings of the whole process harm no other test."""

    def run(script, *arguments):
        command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert result.returncode == 0, result.stderr
        return result

    return run


@pytest.fixture
def saved(parse_model, tmp_path):
    """Writes a graph in ONNX's text syntax to a file, and returns its path."""

    def save(graph):
        (tmp_path / "saved.onnx").write_bytes(parse_model(graph).SerializeToString())
        return tmp_path / "saved.onnx"

    return save


@pytest.fixture
def load(parse_model):
    """Makes a session from a graph in ONNX's text syntax."""

    def load(graph, *args, **kwargs):
        return ferrule.InferenceSession(parse_model(graph).SerializeToString(), *args, **kwargs)

    return load


@pytest.fixture
def adder_bytes(parse_model):
    graph = """adder (float[batch, 2] a, float[batch, 2] b)
               => (float[batch, 2] sum, float[batch, 2] neg) { sum = Add(a, b)  neg = Neg(a) }"""
    return parse_model(graph).SerializeToString()


@pytest.fixture
def adder(adder_bytes):
    return ferrule.InferenceSession(adder_bytes)


@pytest.fixture
def identity():
    """Makes a session that returns its input `x`, of the given TypeProto."""

    def identity(type_proto):
        graph = helper.make_graph(
            [helper.make_node("Identity", ["x"], ["y"])],
            "identity",
            [helper.make_value_info("x", type_proto)],
            [helper.make_value_info("y", type_proto)],
        )
        return ferrule.InferenceSession(helper.make_model(graph).SerializeToString())

    return identity
