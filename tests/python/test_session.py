"""Creating a session, and what it says about its model."""

import pickle

import numpy as np
import onnx
import onnxruntime
import pytest

import ferrule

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


def test_a_default_can_be_overridden(load):
    session = load(
        "g (float[2] x, float[2] w) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }"
    )
    assert session.run(None, {"x": [1, 1]})[0].tolist() == [2, 3]
    assert session.run(None, {"x": [1, 1], "w": [5, 6]})[0].tolist() == [6, 7]


def test_a_subclass_can_add_attributes(adder_bytes):
    class Named(ferrule.InferenceSession):
        def __init__(self, model):
            super().__init__(model, unknown_keyword=1)
            self.name = "adder"

    session = Named(adder_bytes)
    assert (session.name, len(session.run(None, {"a": ONES, "b": ONES}))) == ("adder", 2)


def test_option_defaults_and_levels_are_onnxruntimes():
    ours, theirs = ferrule.SessionOptions(), onnxruntime.SessionOptions()
    for field in "intra_op_num_threads", "log_severity_level", "graph_optimization_level":
        assert int(getattr(ours, field)) == int(getattr(theirs, field))
    levels = onnxruntime.GraphOptimizationLevel.__members__
    assert ferrule.GraphOptimizationLevel.__members__ == {k: int(v) for k, v in levels.items()}


@pytest.mark.parametrize("level", ferrule.GraphOptimizationLevel)
@pytest.mark.parametrize("threads", [-1, 0, 3])
def test_options_are_accepted(adder_bytes, level, threads):
    options = ferrule.SessionOptions()
    options.graph_optimization_level = pickle.loads(pickle.dumps(level))
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    options.add_session_config_entry("any.key", "1")
    session = ferrule.InferenceSession(adder_bytes, options)
    assert session.run(["neg"], {"a": ONES, "b": ONES})[0].tolist() == [[-1, -1]]
    assert options.get_session_config_entry("any.key") == "1"


@pytest.mark.parametrize(
    ("misuse", "error"),
    [
        (lambda options: setattr(options, "threads", 1), AttributeError),
        (lambda options: setattr(options, "graph_optimization_level", 99), TypeError),
        (lambda options: setattr(options, "intra_op_num_threads", "2"), TypeError),
        (lambda options: options.add_session_config_entry("key", 1), TypeError),
        (lambda options: options.get_session_config_entry("unset"), RuntimeError),
    ],
)
@pytest.mark.parametrize("runtime", [ferrule, onnxruntime])
def test_misused_options_raise_as_in_onnxruntime(runtime, misuse, error):
    with pytest.raises(error):
        misuse(runtime.SessionOptions())


def test_a_model_in_bytes_finds_external_data_through_a_config_entry(tmp_path, parse_model):
    model = parse_model("g (float[2] x) => (float[2] y) { y = Add(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([1, 2]), "w"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    options = ferrule.SessionOptions()
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", str(tmp_path)
    )
    session = ferrule.InferenceSession((tmp_path / "m.onnx").read_bytes(), options)
    assert session.run(None, {"x": [1, 1]})[0].tolist() == [2, 3]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "request_",
    [(None,), ([],), (CPU,), ([(*CPU, {"any": "1"})],), (CPU, [{"any": "1"}])],
)
def test_the_cpu_can_be_requested_in_every_form(adder_bytes, request_, capsys):
    assert ferrule.InferenceSession(adder_bytes, None, *request_).get_providers() == CPU
    assert ferrule.get_available_providers()[-1:] == CPU
    assert capsys.readouterr().out == ""


def test_an_absent_provider_gives_a_warning(adder_bytes, capsys):
    with pytest.warns(UserWarning, match="'QNNExecutionProvider' is not in available") as caught:
        session = ferrule.InferenceSession(adder_bytes, providers=["QNNExecutionProvider"])
    assert session.get_providers() == CPU
    assert caught[0].filename == __file__
    assert capsys.readouterr().out == ""


@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.parametrize(
    ("request_", "error"),
    [((["Mistyped"],), RuntimeError), ((CPU[0],), ValueError), ((CPU, [{}, {}]), ValueError)],
)
def test_a_mistaken_request_falls_back_unless_told_not_to(adder_bytes, request_, error, capsys):
    assert ferrule.InferenceSession(adder_bytes, None, *request_).get_providers() == CPU
    assert "EP Error" in capsys.readouterr().out
    with pytest.raises(error):
        ferrule.InferenceSession(adder_bytes, None, *request_, enable_fallback=0)
