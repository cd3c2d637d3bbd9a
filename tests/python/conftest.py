import pytest
from onnx import helper

import ferrule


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
