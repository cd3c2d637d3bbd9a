"""How names become a graph, and what a model says about itself."""

import json

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, TensorProto, helper

import ferrule
from tests.formats.building import (
    X,
    branch,
    graph,
    load,
    model,
    node,
    port,
    run,
    tensor,
    varied_model,
)

TRUE = tensor("true", True, bool)


def when_true(output, taken):
    return node("If", "true", output, then_branch=taken, else_branch=taken)


def test_nodes_in_any_order():
    nodes = [node("Add", f"v{i} x", f"v{i + 1}") for i in range(3000)] + [node("Abs", "x", "v0")]
    assert run(model(nodes[::-1], outputs="v3000")) == [(abs(X) + 3000 * X).tolist()]


def test_subgraph_waits_for_an_outer_value_that_is_defined_later():
    inner = when_true("t", branch([node("Neg", "late", "u")], "u"))
    nodes = [when_true("y", branch([inner], "t")), node("Abs", "x", "late")]
    assert run(model(nodes, constants=[TRUE])) == [[-1, -2, -3]]


def test_inner_names_hide_outer_ones():
    taken = branch([node("Add", "x w", "y")], "y", [tensor("w", [10, 10, 10])])
    nodes = [when_true("y", taken), node("Add", "x w", "z")]
    constants = [TRUE, tensor("w", [1, 1, 1])]
    assert run(model(nodes, "x", "y z", constants)) == [[11, 8, 13], [2, -1, 4]]


def test_outputs_that_no_node_produces():
    nodes = [when_true("a b", branch([], "x w"))]
    outputs = run(model(nodes, "x", "x w a b", [TRUE, tensor("w", [7])]))
    assert outputs == [X.tolist(), [7], X.tolist(), [7]]


def with_listed_initializer(ir_version):
    nodes = [node("Add", "x w", "y")]
    return model(nodes, "w x", "y", [tensor("w", [1, 1, 1])], ir_version=ir_version)


def test_initializer_listed_as_an_input_is_a_default():
    session = load(with_listed_initializer(4))
    assert [argument.name for argument in session.get_inputs()] == ["x"]
    assert [argument.name for argument in session.get_overridable_initializers()] == ["w"]
    assert run(with_listed_initializer(4)) == [[2, -1, 4]]
    assert run(with_listed_initializer(4), w=X) == [[2, -4, 6]]


def test_initializer_listed_as_an_input_is_a_constant_in_ir_3():
    session = load(with_listed_initializer(3))
    assert [argument.name for argument in session.get_inputs()] == ["x"]
    assert session.get_overridable_initializers() == []
    assert run(with_listed_initializer(3)) == [[2, -1, 4]]


@pytest.mark.parametrize("ir_version", [3, 10])
def test_initializer_listed_as_a_subgraph_input_is_not_fed(ir_version):
    taken = graph([node("Add", "x w", "t")], "w", "t", [tensor("w", [1, 1, 1])])
    assert run(model([when_true("y", taken)], constants=[TRUE], ir_version=ir_version)) == [
        [2, -1, 4]
    ]


def test_the_later_of_two_initializers_wins():
    assert run(model([], "", "w", [tensor("w", 1), tensor("w", 2)])) == [2]


@pytest.mark.parametrize(
    ("opsets", "expected"),
    [
        ([("", 13), ("", 11)], 0.25),
        ([("", 11), ("ai.onnx", 13)], 0.5),
        ([("ai.onnx", 11), ("unused.domain", 7)], 0.25),
    ],
)
def test_the_later_import_of_a_domain_wins(opsets, expected):
    # Before opset 13, Softmax works on all the axes from `axis` on.
    nodes = [node("Softmax", "w", "y", axis=0, domain="ai.onnx")]
    softmax = model(nodes, "", "y", [tensor("w", np.zeros((2, 2)))], opsets=opsets)
    assert run(softmax) == [[[expected] * 2] * 2]


def test_old_attributes_have_no_type_and_old_models_no_imports():
    nodes = [node("LeakyRelu", "x", "a", alpha=0.5), node("Unsqueeze", "a", "y", axes=[0])]
    for old in nodes:
        old.attribute[0].ClearField("type")
    assert run(model(nodes, opsets=[], ir_version=2)) == [[[1, -1, 3]]]


def test_attribute_with_a_type_and_no_value_is_zero():
    leak = node("LeakyRelu", "x", "y")
    leak.attribute.add(name="alpha", type=AttributeProto.FLOAT)
    assert run(model([leak])) == [[1, 0, 3]]


def test_newer_ir_version_only_warns(capfd):
    assert run(model([node("Abs", "x", "y")], ir_version=99)) == [[1, 2, 3]]
    assert "IR version 99" in capfd.readouterr().err


def without(field):
    result = model([node("Abs", "x", "y")])
    result.ClearField(field)
    return result


BAD_MODELS = {
    "input with no producer": (
        model([node("Add", "x ghost", "y", name="sum")]),
        ferrule.InvalidArgument,
        r"node 'sum' \(Add\): 'ghost' is not a graph input",
    ),
    "unnamed node goes by its output": (
        model([node("Abs", "ghost", "y")]),
        ferrule.InvalidArgument,
        r"node 'y' \(Abs\)",
    ),
    "inner name used outside": (
        model(
            [when_true("a", branch([node("Abs", "x", "t")], "t")), node("Abs", "t", "y")],
            constants=[TRUE],
        ),
        ferrule.InvalidArgument,
        "'t' is not a graph input",
    ),
    "output with no producer": (model([node("Abs", "x", "a")]), ferrule.Fail, "output 'y'"),
    "two producers": (
        model([node("Abs", "x", "y"), node("Neg", "x", "y")]),
        ferrule.Fail,
        "'y' is defined more than once",
    ),
    "node produces an input": (
        model([node("Abs", "x", "y")], "x y"),
        ferrule.Fail,
        "'y' is defined more than once",
    ),
    "input twice": (model([node("Abs", "x", "y")], "x x"), ferrule.Fail, "'x' is defined more"),
    "cycle": (
        model([node("Abs", "a", "y"), node("Neg", "y", "a")]),
        ferrule.Fail,
        "cycle",
    ),
    "node with no outputs": (
        model([node("Abs", "x", "y"), node("Neg", "x", "", name="n")]),
        ferrule.InvalidGraph,
        r"node 'n' \(Neg\): it has no outputs",
    ),
    "node with no operator": (model([node("", "x", "y")]), ferrule.InvalidGraph, "no operator"),
    "constant with no value": (
        model([node("Constant", "", "y")]),
        ferrule.Fail,
        "no attribute that gives its value",
    ),
    "input with no type": (
        model([node("Abs", "x", "y")], [helper.make_empty_tensor_value_info("x")]),
        ferrule.Fail,
        "input 'x' has no type",
    ),
    "sparse input": (
        model([], [helper.make_sparse_tensor_value_info("y", TensorProto.FLOAT, [3])]),
        ferrule.NotImplemented,
        "input 'y'.*sparse tensor",
    ),
    "no graph": (without("graph"), ferrule.InvalidArgument, "no graph"),
    "no imports": (without("opset_import"), ferrule.Fail, "imports no opset"),
    "no IR version": (without("ir_version"), ferrule.Fail, "no IR version"),
}


@pytest.mark.parametrize("case", BAD_MODELS)
def test_bad_models(case):
    bad, error, message = BAD_MODELS[case]
    with pytest.raises(error, match=message):
        load(bad)


def wrapped(number, payload):
    size, prefix = len(payload), bytearray([number << 3 | 2])
    while size >= 128:
        prefix.append(size & 127 | 128)
        size >>= 7
    return bytes([*prefix, size]) + payload


def test_nesting_is_bounded():
    nested = b""
    for _ in range(3000):
        nested = wrapped(1, wrapped(5, wrapped(6, nested)))
    with pytest.raises(ferrule.InvalidProtobuf, match="nested more than"):
        load(b"\x08\x0a" + wrapped(7, nested))


def test_types_of_ports():
    floats = helper.make_tensor_type_proto(TensorProto.FLOAT, ["n", 2, None, -1, 0])
    scores = helper.make_map_type_proto(
        TensorProto.STRING, helper.make_tensor_type_proto(TensorProto.DOUBLE, [])
    )
    types = {
        "tensor(float)": floats,
        "optional(tensor(float))": helper.make_optional_type_proto(floats),
        "seq(tensor(float))": helper.make_sequence_type_proto(floats),
        "map(string,tensor(double))": scores,
        "seq(map(string,tensor(double)))": helper.make_sequence_type_proto(scores),
    }
    inputs = [helper.make_value_info(name, declared) for name, declared in types.items()]
    arguments = load(model([], inputs, inputs[:1])).get_inputs()
    assert [argument.type for argument in arguments] == list(types)
    assert arguments[0].shape == ["n", 2, None, None, 0]


def test_metadata():
    described = model([], [port("y")], doc_string="about the graph")
    assert load(described).get_modelmeta().version == 2**63 - 1
    described.MergeFrom(
        onnx.ModelProto(producer_name="me", domain="org", doc_string="about", model_version=3)
    )
    helper.set_model_props(described, {"a": "1", "é": ""})
    meta = load(described).get_modelmeta()
    assert (meta.producer_name, meta.domain, meta.version) == ("me", "org", 3)
    assert (meta.description, meta.graph_description) == ("about", "about the graph")
    assert (meta.graph_name, meta.custom_metadata_map) == ("graph", {"a": "1", "é": ""})


def test_operators_are_counted_as_the_file_has_them(run_ferrule, tmp_path):
    onnx.save(varied_model(), tmp_path / "m.onnx")
    operators = json.loads(run_ferrule("info", "--json", "m.onnx").stdout)["operators"]
    counts = [(operator["name"], operator["count"]) for operator in operators]
    once = ["Identity", "If", "Leak", "Mul", "Reshape", "Transpose"]
    assert counts == [("Add", 2), ("Constant", 2), *((name, 1) for name in once)]
