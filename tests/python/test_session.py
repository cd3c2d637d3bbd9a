"""Creating a session, and what it says about its model."""

import numpy as np
import onnx
import onnxruntime
import pytest

import ferrule
from ferrule.datasets import get_example

ONES = np.ones((1, 2), np.float32)
CPU = ["CPUExecutionProvider"]


def describe(node_args):
    return [(arg.name, arg.type, arg.shape) for arg in node_args]


@pytest.mark.parametrize("form", [str, lambda path: path, lambda path: path.read_bytes()])
def test_a_session_needs_its_file_only_to_load(tmp_path, adder_bytes, form):
    path = tmp_path / "modèle.onnx"
    path.write_bytes(adder_bytes)
    session = ferrule.InferenceSession(form(path))
    path.write_bytes(b"")
    assert session.run(["sum"], {"a": ONES, "b": ONES})[0].tolist() == [[2, 2]]


@pytest.mark.parametrize(
    "graph",
    [
        "g (float[n, 3, ?] x, int64 k) => (float[?, ?, ?] y, int64 j) { y = Neg(x) j = Neg(k) }",
        "g (float[] x) => (float[] y) { y = Neg(x) }",
        "g (seq(float[2]) x) => (seq(float[2]) y) { y = Identity(x) }",
        "g (optional(float[2]) x) => (bool y) { y = OptionalHasElement(x) }",
        "g (float[2] x, float[2] w) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }",
    ],
)
def test_ports_are_described_as_in_onnxruntime(parse_model, graph):
    model = parse_model(graph).SerializeToString()
    ours, theirs = ferrule.InferenceSession(model), onnxruntime.InferenceSession(model)
    for getter in "get_inputs", "get_outputs", "get_overridable_initializers":
        assert describe(getattr(ours, getter)()) == describe(getattr(theirs, getter)())


def test_a_shape_can_be_edited_without_effect(adder):
    adder.get_inputs()[0].shape[0] = 7
    assert adder.get_inputs()[0].shape == ["batch", 2]


@pytest.mark.parametrize("filled", [False, True])
def test_metadata_is_as_in_onnxruntime(adder_bytes, filled):
    model = onnx.load_from_string(adder_bytes)
    if filled:
        model.producer_name, model.domain, model.doc_string = "maker", "org.example", "naïve"
        model.model_version, model.graph.doc_string = 3, "adds"
        onnx.helper.set_model_props(model, {"character": "一\n二", "empty": ""})
    ours = ferrule.InferenceSession(model.SerializeToString()).get_modelmeta()
    theirs = onnxruntime.InferenceSession(model.SerializeToString()).get_modelmeta()
    for field in ours.__dataclass_fields__:
        assert getattr(ours, field) == getattr(theirs, field), field


@pytest.mark.parametrize(
    ("provider", "reason"),
    [("QNN", "Ferrule has no qnn provider"), ("WebGL", "the webgl provider is not available: .")],
)
def test_an_absent_provider_gives_its_reason(adder_bytes, options_of, capfd, provider, reason):
    providers = [f"{provider}ExecutionProvider", *CPU]
    with pytest.warns(UserWarning, match=reason) as caught:
        assert ferrule.InferenceSession(adder_bytes, providers=providers).get_providers() == CPU
    assert [warning.filename for warning in caught] == [__file__]
    assert tuple(capfd.readouterr()) == ("", "")

    by_entry = ferrule.SessionOptions()
    by_entry.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    for strict in by_entry, options_of(strict_providers=True):
        with pytest.raises(ferrule.EPFail, match=reason):
            ferrule.InferenceSession(adder_bytes, strict, providers)


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_strict_mode_refuses_a_mistyped_provider(adder_bytes, options_of):
    with pytest.raises(RuntimeError, match="Mistyped"):
        ferrule.InferenceSession(adder_bytes, options_of(strict_providers=True), ["Mistyped"])


def test_a_failed_change_of_providers_leaves_the_session_whole(tmp_path, adder_bytes):
    (tmp_path / "m.onnx").write_bytes(adder_bytes)
    session = ferrule.InferenceSession(tmp_path / "m.onnx")
    (tmp_path / "m.onnx").unlink()
    with pytest.raises(ferrule.NoSuchFile):
        session.set_providers(CPU)
    assert session.run(["sum"], {"a": ONES, "b": ONES})[0].tolist() == [[2, 2]]


def test_debug_info_says_why_a_provider_is_absent(capsys):
    ferrule.print_debug_info()
    printed = capsys.readouterr().out
    assert ferrule.__version__ in printed
    assert "CPUExecutionProvider: available" in printed
    assert "WebGLExecutionProvider: the webgl provider is not available" in printed


def test_the_iris_example_knows_its_flowers():
    session = ferrule.InferenceSession(get_example("logreg_iris.onnx"))
    labels, odds = session.run(None, {"float_input": [[4.9, 3.5], [5.7, 2.6], [7.4, 3.0]]})
    assert labels.tolist() == [max(row, key=row.get) for row in odds] == [0, 1, 2]
