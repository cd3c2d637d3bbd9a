"""onnx's backend interface."""

import numpy as np
import onnx
import pytest

import ferrule.backend

A, B = np.float32([[1, 2]]), np.float32([[10, 20]])


@pytest.mark.parametrize("inputs", [[A, B], {"b": B, "a": A}])
def test_outputs_are_found_by_position_and_by_name(adder_bytes, inputs):
    outputs = ferrule.backend.prepare(onnx.load_from_string(adder_bytes)).run(inputs)
    assert (outputs[0].tolist(), outputs["neg"].tolist()) == ([[11, 22]], [[-1, -2]])


def test_one_input_needs_no_list(parse_model):
    model = parse_model("g (float x) => (float y) { y = Neg(x) }")
    assert ferrule.backend.run_model(model, np.float32(2))[0] == -2


def test_too_many_inputs_are_refused(adder):
    with pytest.raises(ValueError, match="2 inputs, not 3"):
        ferrule.backend.run(adder, [A, B, A])


def test_a_node_runs_at_the_opset_asked():
    by_input = onnx.helper.make_node("Clip", ["x", "", "most"], ["y"])
    by_attribute = onnx.helper.make_node("Clip", ["x"], ["y"], max=15.0)
    assert ferrule.backend.run_node(by_input, [B, np.float32(15)])[0].tolist() == [[10, 15]]
    assert ferrule.backend.run_node(by_attribute, [B], opset_version=6)[0].tolist() == [[10, 15]]


def test_only_the_cpu_is_a_device(adder_bytes):
    assert ferrule.backend.is_compatible(adder_bytes, "CPU")
    assert not ferrule.backend.supports_device("CUDA:1")
    with pytest.raises(RuntimeError, match="CUDA"):
        ferrule.backend.prepare(adder_bytes, "CUDA")
