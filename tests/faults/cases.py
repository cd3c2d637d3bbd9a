"""Writes cases for `torture`; torture.h describes their files."""

import re
from collections import defaultdict

import numpy as np
import onnx
import test_backend_suite as suite
from onnx import helper, numpy_helper

RANDOM_OPERATORS = re.compile(rb"Random(Normal|Uniform)|Bernoulli|Multinomial|Dropout")


def feeds_model(feeds):
    """A model whose outputs are the feeds. An empty optional or sequence is left out."""
    nodes, tensors, outputs = [], [], []

    def constant(array):
        array = np.asarray(array)
        array = array.astype(object) if array.dtype.kind in "SU" else array
        tensors.append(numpy_helper.from_array(array, f"constant {len(tensors)}"))
        return tensors[-1].name

    def output(name, op, *arrays):
        nodes.append(helper.make_node(op, list(map(constant, arrays)), [name]))
        outputs.append(helper.make_empty_tensor_value_info(name))

    for name, value in feeds.items():
        if isinstance(value, dict):
            output(f"keys of {name}", "Identity", list(value))
            items = np.array(list(value.values()))
            output(name, "Identity", np.float32(items) if items.dtype.kind == "f" else items)
        elif isinstance(value, list):
            if value:
                output(name, "SequenceConstruct", *value)
        elif value is not None:
            output(name, "Identity", value)
    graph = helper.make_graph(nodes, "feeds", [], outputs, tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 25)])


def write_case(stem, model, feeds, settings=()):
    """`model` is a ModelProto or its bytes, and `settings` has pairs of option and value."""
    model = model if isinstance(model, bytes) else model.SerializeToString()
    if RANDOM_OPERATORS.search(model):
        settings = [*settings, ("random_seed", 1)]
    stem.with_name(f"{stem.name}.feeds").write_bytes(feeds_model(feeds).SerializeToString())
    stem.with_name(f"{stem.name}.options").write_text("".join(f"{n}={v}\n" for n, v in settings))
    stem.with_name(f"{stem.name}.onnx").write_bytes(model)
    return stem


def write_backend_case(folder, name):
    source = suite.CASES[name]
    model = onnx.load(source / "model.onnx")
    initializers = {tensor.name for tensor in model.graph.initializer}
    inputs = [port for port in model.graph.input if port.name not in initializers]
    values = suite.read_values(source / "test_data_set_0", "input", inputs)
    feeds = {port.name: value for port, value in zip(inputs, values, strict=False)}
    return write_case(folder / name, model, feeds)


def one_backend_case_per_operator():
    """The names of the cases with one node that have the most to say about it."""
    by_operator = defaultdict(list)
    for name, folder in suite.CASES.items():
        if folder.parent.name == "node" and "_expanded" not in name:
            graph = onnx.load(folder / "model.onnx").graph
            if len(graph.node) == 1:
                by_operator[graph.node[0].op_type].append((graph.node[0].ByteSize(), name))
    return [max(found)[1] for found in by_operator.values()]
