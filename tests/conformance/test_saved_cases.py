"""Saves each case of the backend suite in both formats, and runs what was saved.

Ferrule must give the expected answers. So must onnxruntime, if it gives them for the original, and
onnx.checker must accept the file if it accepts the original.
"""

import random

import onnx
import onnxruntime
import pytest
from test_backend_suite import CASES, KNOWN_FAILURES, assert_matches, read_values

import ferrule

LEVELS = ["ORT_DISABLE_ALL", "ORT_ENABLE_BASIC", "ORT_ENABLE_ALL"]
PASSING = [case for case in CASES if case not in KNOWN_FAILURES]
ONLY_FUNCTIONS = {
    "CausalConvWithState",
    "CenterCropPad",
    "GroupNormalization",
    "LinearAttention",
    "NegativeLogLikelihoodLoss",
    "SequenceMap",
    "SoftmaxCrossEntropyLoss",
}
QUICK = set(random.Random(1).sample(PASSING, 100))


def open_session(engine, path, level="ORT_DISABLE_ALL", saved=""):
    options = engine.SessionOptions()
    options.graph_optimization_level = getattr(engine.GraphOptimizationLevel, level)
    options.optimized_model_filepath = str(saved)
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return engine.InferenceSession(str(path), options)


def succeeds(action):
    try:
        action()
    except Exception:
        return False
    return True


def needs_onnx_format(graph):
    """From an .ort file onnxruntime neither inlines functions nor casts around missing kernels."""
    has_halves = any(
        port.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16 for port in graph.input
    )
    return has_halves or any(node.op_type in ONLY_FUNCTIONS for node in graph.node)


def read_example(folder):
    graph = onnx.load(folder / "model.onnx").graph
    initializers = {tensor.name for tensor in graph.initializer}
    inputs = [port for port in graph.input if port.name not in initializers]
    values = read_values(folder / "test_data_set_0", "input", inputs)
    feeds = {port.name: value for port, value in zip(inputs, values, strict=True)}
    return feeds, read_values(folder / "test_data_set_0", "output", graph.output)


@pytest.mark.parametrize("suffix", ["onnx", "ort"])
@pytest.mark.parametrize(
    "case", [pytest.param(c, marks=() if c in QUICK else pytest.mark.full) for c in PASSING]
)
def test_saved_case(case, suffix, tmp_path):
    original, saved = CASES[case] / "model.onnx", tmp_path / f"saved.{suffix}"
    feeds, expected = read_example(CASES[case])

    def check(*session):
        assert_matches(open_session(*session).run(None, feeds), expected, "output")

    if suffix == "ort" and "optional_type" in str(onnx.load(original).graph):
        with pytest.raises(ferrule.NotImplemented, match="optional type"):
            check(ferrule, original, LEVELS[0], saved)
        return
    is_valid = suffix == "onnx" and succeeds(lambda: onnx.checker.check_model(original, True))
    peer_runs = succeeds(lambda: check(onnxruntime, original))
    if suffix == "ort" and needs_onnx_format(onnx.load(original).graph):
        peer_runs = False
    for level in LEVELS:
        check(ferrule, original, level, saved)
        check(ferrule, saved)
        if is_valid:
            onnx.checker.check_model(saved, True)
        if peer_runs:
            check(onnxruntime, saved)
