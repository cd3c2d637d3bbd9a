"""Small models for the tests of the readers, written by hand where onnx's helpers would refuse."""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

import ferrule

X = np.array([1.0, -2.0, 3.0], np.float32)


def node(op, inputs, outputs, **keywords):
    """Names are separated by spaces, and "-" is an omitted one."""
    inputs, outputs = ([name.strip("-") for name in names.split()] for names in (inputs, outputs))
    return helper.make_node(op, inputs, outputs, **keywords)


def port(name, dtype=TensorProto.FLOAT, shape=(3,)):
    return helper.make_tensor_value_info(name, dtype, shape)


def tensor(name, values, dtype=np.float32):
    return numpy_helper.from_array(np.asarray(values, dtype), name)


def graph(nodes, inputs="x", outputs="y", constants=(), **keywords):
    """Inputs given by name are float[3]; outputs given by name have no declared type."""
    if isinstance(inputs, str):
        inputs = [port(name) for name in inputs.split()]
    if isinstance(outputs, str):
        outputs = [helper.make_empty_tensor_value_info(name) for name in outputs.split()]
    return helper.make_graph(nodes, "graph", inputs, outputs, constants, **keywords)


def branch(nodes, outputs, constants=()):
    return graph(nodes, "", outputs, constants)


def imports(*pairs):
    return [helper.make_opsetid(*pair) for pair in pairs]


def model(*parts, opsets=(("", 21), ("local", 1)), ir_version=10, functions=(), **keywords):
    return helper.make_model(
        graph(*parts, **keywords),
        opset_imports=imports(*opsets),
        ir_version=ir_version,
        functions=functions,
    )


def function(name, inputs, outputs, nodes, opset=21, **keywords):
    opsets = imports(("", opset), ("local", 1))
    return helper.make_function(
        "local", name, inputs.split(), outputs.split(), nodes, opsets, **keywords
    )


def call(name, inputs, outputs, **keywords):
    return node(name, inputs, outputs, domain="local", **keywords)


def referring(caller, name, reference, attribute_type):
    caller.attribute.add(name=name, ref_attr_name=reference, type=attribute_type)
    return caller


def load(source, options=None, engine=ferrule):
    """Opens a path, bytes or a ModelProto."""
    if hasattr(source, "SerializeToString"):
        source = source.SerializeToString()
    return engine.InferenceSession(source, options)


def run(source, **feeds):
    """The outputs as lists. An input named x gets X."""
    session = load(source)
    if any(argument.name == "x" for argument in session.get_inputs()):
        feeds.setdefault("x", X)
    return [output.tolist() for output in session.run(None, feeds)]


def value_of(constant):
    """What an initializer reads as."""
    return load(model([], "", constant.name, [constant])).run(None, {})[0]


def save_as_ort(source, path, level="ORT_DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.optimized_model_filepath = str(path)
    options.log_severity_level = 4
    load(source, options, onnxruntime)
    return path


def sparse(name, values, indices, shape, dtype=np.float32):
    return helper.make_sparse_tensor(
        tensor(name, values, dtype), tensor("", indices, np.int64), shape
    )


def varied_model():
    """Has a little of everything that a file can hold."""
    choose = node(
        "If",
        "flag",
        "chosen",
        then_branch=branch([node("Add", "scaled w", "t")], "t"),
        else_branch=branch([node("Mul", "x k", "e")], "e", [tensor("k", [2, 2, 2])]),
    )
    nodes = [
        call("Leak", "x", "scaled", slope=0.5),
        choose,
        node("Add", "chosen s", "sum"),
        node("Constant", "", "shape", value_ints=[1, 3]),
        node("Reshape", "sum shape", "row", name="reshape"),
        node("Transpose", "row", "y", perm=[1, 0]),
        node("Constant", "", "words", value_strings=["a", "bc"]),
        node("Identity", "words", "z"),
    ]
    leak = referring(node("LeakyRelu", "a", "b"), "alpha", "slope", 1)
    result = model(
        nodes,
        [port("x", shape=["n"]), port("flag", TensorProto.BOOL, [])],
        "y z",
        [helper.make_tensor("w", TensorProto.FLOAT, [3], [10, 20, 30])],
        sparse_initializer=[sparse("s", [100], [2], [3])],
        functions=[function("Leak", "a", "b", [leak], attributes=["slope"])],
    )
    helper.set_model_props(result, {"key": "value"})
    return result
