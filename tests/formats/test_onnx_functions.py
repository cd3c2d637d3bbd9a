"""Model-local functions."""

import numpy as np
import pytest
from onnx import AttributeProto, helper

import ferrule
from tests.formats.building import (
    X,
    branch,
    call,
    function,
    load,
    model,
    node,
    referring,
    run,
    tensor,
)

DOUBLE = function("Double", "a", "b", [node("Add", "a a", "b")])
TRUE = tensor("true", True, bool)


def test_nested_calls_have_names_of_their_own():
    # Its names are the caller's, in other roles, and its nodes are out of order.
    octuple = function(
        "Octuple",
        "y",
        "x",
        [node("Add", "t t", "x"), call("Double", "u", "t"), call("Double", "y", "u")],
    )
    nodes = [call("Octuple", "t", "y"), call("Double", "x", "t")]
    assert run(model(nodes, functions=[octuple, DOUBLE])) == [(16 * X).tolist()]


def leak(name, **keywords):
    body = referring(node("LeakyRelu", "a", "b"), "alpha", "slope", AttributeProto.FLOAT)
    return function(name, "a", "b", [body], **keywords)


@pytest.mark.parametrize(
    ("name", "given", "slope"),
    [
        ("Plain", {"slope": 0.5}, 0.5),
        ("Plain", {}, 0.01),
        ("Defaulted", {"slope": 0.5}, 0.5),
        ("Defaulted", {}, 0.25),
        ("Forwarding", {"outer": 2.0}, 2.0),
        ("Forwarding", {}, 0.25),
    ],
)
def test_attribute_comes_from_the_caller_the_function_or_the_operator(name, given, slope):
    forward = referring(call("Defaulted", "a", "b"), "slope", "outer", AttributeProto.FLOAT)
    functions = [
        leak("Plain", attributes=["slope"]),
        leak("Defaulted", attribute_protos=[helper.make_attribute("slope", 0.25)]),
        function("Forwarding", "a", "b", [forward], attributes=["outer"]),
    ]
    expected = np.where(X < 0, X * np.float32(slope), X)
    assert run(model([call(name, "x", "y", **given)], functions=functions)) == [expected.tolist()]


def test_constant_takes_its_value_from_the_caller():
    constant = referring(node("Constant", "", "b"), "value_ints", "n", AttributeProto.INTS)
    nodes = [call("Give", "", "y", n=[1, 2]), call("Give", "", "z", n=[3])]
    functions = [function("Give", "", "b", [constant], attributes=["n"])]
    assert run(model(nodes, "", "y z", functions=functions)) == [[1, 2], [3]]


def test_overloads():
    negate = function("Double", "a", "b", [node("Neg", "a", "b")], overload="negating")
    nodes = [call("Double", "x", "y"), call("Double", "x", "z", overload="negating")]
    assert run(model(nodes, "x", "y z", functions=[DOUBLE, negate])) == [[2, -4, 6], [-1, 2, -3]]


def test_function_has_its_own_opset():
    old = function("Old", "a", "b", [node("Unsqueeze", "a", "b", axes=[0])], opset=11)
    assert run(model([call("Old", "x", "y")], functions=[old])) == [[X.tolist()]]


def test_subgraphs_inside_functions_and_calls_inside_subgraphs():
    inner = referring(node("LeakyRelu", "a", "t"), "alpha", "slope", AttributeProto.FLOAT)
    taken = branch([inner, call("Double", "t", "u")], "u")
    choose = node("If", "c", "b", then_branch=taken, else_branch=branch([], "a"))
    functions = [DOUBLE, function("Choose", "c a", "b", [choose], attributes=["slope"])]
    nodes = [call("Choose", "true x", "y", slope=0.5)]
    assert run(model(nodes, constants=[TRUE], functions=functions)) == [[2, -2, 6]]


def test_graph_given_as_an_attribute_sees_the_callers_names():
    choose = node("If", "x", "b")
    for name in ("then_branch", "else_branch"):
        referring(choose, name, "body", AttributeProto.GRAPH)
    functions = [function("Apply", "x", "b", [choose], attributes=["body"])]
    nodes = [call("Apply", "true", "y", body=branch([node("Neg", "x", "t")], "t"))]
    assert run(model(nodes, constants=[TRUE], functions=functions)) == [[-1, 2, -3]]


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [("x", [1, -2, 3]), ("x zero", [1, 0, 3]), ("x - zero", [0, -2, 0])],
)
def test_omitted_inputs(inputs, expected):
    functions = [
        function("Inner", "a low high", "b", [node("Clip", "a low high", "b")]),
        function("Outer", "a low high", "b", [call("Inner", "a low high", "b")]),
    ]
    clip = model([call("Outer", inputs, "y")], constants=[tensor("zero", 0)], functions=functions)
    assert run(clip) == [expected]


@pytest.mark.parametrize(("outputs", "expected"), [("y", [1, 2, 3]), ("- y", [-1, -2, -3])])
def test_omitted_outputs(outputs, expected):
    both = function("Both", "a", "b c", [node("Abs", "a", "b"), node("Neg", "b", "c")])
    assert run(model([call("Both", "x", outputs)], functions=[both])) == [expected]


def test_outputs_that_are_inputs_or_repeated():
    functions = [function("Many", "a", "a b b", [node("Neg", "a", "b")])]
    outputs = run(model([call("Many", "x", "p q r")], "x", "p q r", functions=functions))
    assert outputs == [[1, -2, 3], [-1, 2, -3], [-1, 2, -3]]


def chain(length, calls):
    """Each function calls the one before it `calls` times."""
    functions = [function("F0", "v0", "v1", [node("Neg", "v0", "v1")])]
    for level in range(1, length):
        body = [call(f"F{level - 1}", f"v{i}", f"v{i + 1}") for i in range(calls)]
        functions.append(function(f"F{level}", "v0", f"v{calls}", body))
    return model([call(f"F{length - 1}", "x", "y")], functions=functions)


def test_deep_and_wide_expansion():
    assert run(chain(50, 1)) == [(-X).tolist()]
    assert run(chain(12, 2)) == [X.tolist()]


def calling(*functions, inputs="x"):
    return model([call("F", inputs, "y")], functions=functions)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (calling(function("F", "a", "b", [call("F", "a", "b")])), "calls itself"),
        (
            calling(
                function("F", "a", "b", [call("G", "a", "b")]),
                function("G", "a", "b", [call("F", "a", "b")]),
            ),
            "calls itself",
        ),
        (chain(500, 1), "nested more than 100 deep"),
        (chain(60, 2), "expand to more than"),
        (calling(function("F", "a", "b", [])), "nothing produces the function's output 'b'"),
        (calling(function("F", "a", "a", []), inputs="x x"), "has 1 inputs.*called with 2"),
        (model([referring(node("Elu", "x", "y"), "alpha", "a", 1)]), "attribute 'a' of a function"),
    ],
    ids=["recursion", "mutual", "depth", "size", "no output", "extra input", "stray reference"],
)
def test_bad_functions(bad, message):
    with pytest.raises(ferrule.InvalidGraph, match=message):
        load(bad)


def test_function_does_not_see_the_callers_names():
    with pytest.raises(ferrule.InvalidArgument, match=r"\(F\).*\(Add\): 'x' is not"):
        load(calling(function("F", "a", "b", [node("Add", "a x", "b")])))
