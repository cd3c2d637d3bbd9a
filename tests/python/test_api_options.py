"""SessionOptions, RunOptions and the enumerations, in both packages."""

import json
import pickle
from pathlib import Path

import numpy as np
import onnx
import pytest

SESSION_DEFAULTS = {
    **dict.fromkeys(["enable_cpu_mem_arena", "enable_mem_pattern", "enable_mem_reuse"], True),
    **dict.fromkeys(["enable_profiling", "use_deterministic_compute"], False),
    **dict.fromkeys(["intra_op_num_threads", "inter_op_num_threads", "log_verbosity_level"], 0),
    "execution_mode": 0,
    **dict.fromkeys(["logid", "optimized_model_filepath"], ""),
    "use_per_session_threads": True,
    "log_severity_level": -1,
    "profile_file_prefix": "onnxruntime_profile_",
    "graph_optimization_level": 99,
}
RUN_DEFAULTS = {
    "log_severity_level": -1,
    "log_verbosity_level": 0,
    "logid": "",
    "terminate": False,
    "only_execute_path_to_fetches": False,
}
ENUMS = {
    "GraphOptimizationLevel": {
        "ORT_DISABLE_ALL": 0,
        "ORT_ENABLE_BASIC": 1,
        "ORT_ENABLE_EXTENDED": 2,
        "ORT_ENABLE_LAYOUT": 3,
        "ORT_ENABLE_ALL": 99,
    },
    "ExecutionMode": {"ORT_SEQUENTIAL": 0, "ORT_PARALLEL": 1},
    "ExecutionOrder": {"DEFAULT": 0, "PRIORITY_BASED": 1, "MEMORY_EFFICIENT": 2},
    "OrtAllocatorType": {"INVALID": -1, "ORT_DEVICE_ALLOCATOR": 0, "ORT_ARENA_ALLOCATOR": 1},
    "OrtMemType": {"CPU_INPUT": -2, "CPU_OUTPUT": -1, "CPU": -1, "DEFAULT": 0},
    "OrtHardwareDeviceType": {"CPU": 0, "GPU": 1, "NPU": 2},
}
FEED = dict.fromkeys("ab", np.ones((1, 2), np.float32))
X = {"x": np.float32([1, 1])}


@pytest.fixture
def weighted(parse_model):
    model = parse_model("g (float[2] x) => (float[2] y) { y = Add(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([1, 2]), "w"))
    return model


@pytest.fixture
def without_weights(weighted, tmp_path):
    """The bytes of a model whose weights are in tmp_path/weights.bin."""
    path = tmp_path / "m.onnx"
    onnx.save(weighted, path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    return path.read_bytes()


def test_defaults(runtime):
    session, run = runtime.SessionOptions(), runtime.RunOptions()
    assert {name: getattr(session, name) for name in SESSION_DEFAULTS} == SESSION_DEFAULTS
    assert {name: getattr(run, name) for name in RUN_DEFAULTS} == RUN_DEFAULTS
    assert session.execution_order == runtime.ExecutionOrder.DEFAULT


@pytest.mark.parametrize("name", ENUMS)
def test_enumerations_have_numbers_and_pickle(runtime, name):
    kind = getattr(runtime, name)
    assert {label: int(member) for label, member in kind.__members__.items()} == ENUMS[name]
    label, member = next(iter(kind.__members__.items()))
    assert pickle.loads(pickle.dumps(member)) == kind(int(member)) == member
    assert (str(member), member.name) == (f"{name}.{label}", label)


@pytest.mark.parametrize(
    ("field", "given", "kept"),
    [
        ("enable_mem_pattern", 0, False),
        ("enable_mem_reuse", None, False),
        ("enable_cpu_mem_arena", np.False_, False),
        ("use_deterministic_compute", 1, True),
        ("intra_op_num_threads", np.int64(2), 2),
        ("intra_op_num_threads", -1, -1),
        ("inter_op_num_threads", -1, -1),
        ("logid", b"label", "label"),
    ],
)
def test_values_that_are_tolerated(runtime, options_of, adder_bytes, field, given, kept):
    session = runtime.InferenceSession(adder_bytes, options_of(runtime, **{field: given}))
    value = getattr(session.get_session_options(), field)
    assert (value, type(value)) == (kept, type(kept))
    assert session.run(["sum"], FEED)[0].tolist() == [[2, 2]]


@pytest.mark.parametrize(
    ("misuse", "error"),
    [
        (lambda options: setattr(options, "threads", 1), AttributeError),
        (lambda options: setattr(options, "graph_optimization_level", 99), TypeError),
        (lambda options: setattr(options, "execution_mode", 1), TypeError),
        (lambda options: setattr(options, "intra_op_num_threads", "2"), TypeError),
        (lambda options: setattr(options, "intra_op_num_threads", 2.0), TypeError),
        (lambda options: setattr(options, "enable_profiling", "no"), TypeError),
        (lambda options: setattr(options, "optimized_model_filepath", Path("m")), TypeError),
        (lambda options: options.add_session_config_entry("key", 1), TypeError),
        (lambda options: options.add_session_config_entry("", "1"), RuntimeError),
        (lambda options: options.get_session_config_entry("unset"), RuntimeError),
        (lambda options: options.add_free_dimension_override_by_name("n", "1"), TypeError),
        (lambda options: options.add_initializer("w", np.ones(2)), RuntimeError),
        (lambda options: options.add_external_initializers(["w"], []), RuntimeError),
    ],
)
def test_misuse(runtime, misuse, error):
    with pytest.raises(error):
        misuse(runtime.SessionOptions())


def test_a_subclass_can_add_fields(runtime, adder_bytes):
    class Tagged(runtime.SessionOptions):
        def __init__(self):
            super().__init__()
            self.tag, self.intra_op_num_threads = "mine", 1

    session = runtime.InferenceSession(adder_bytes, Tagged())
    assert session.get_session_options().intra_op_num_threads == 1


@pytest.mark.parametrize("key", ["any.key", "a=b", "session.intra_op.allow_spinning"])
def test_any_config_entry_is_kept(runtime, adder_bytes, key):
    options, run_options = runtime.SessionOptions(), runtime.RunOptions()
    options.add_session_config_entry(key, "yes")
    run_options.add_run_config_entry(key, "no")
    session = runtime.InferenceSession(adder_bytes, options)
    assert session.run(["sum"], FEED, run_options)[0].tolist() == [[2, 2]]
    assert session.get_session_options().get_session_config_entry(key) == "yes"
    assert run_options.get_run_config_entry(key) == "no"
    with pytest.raises(RuntimeError, match="unset"):
        run_options.get_run_config_entry("unset")


def test_options_are_read_once(runtime, adder_bytes):
    options = runtime.SessionOptions()
    session = runtime.InferenceSession(adder_bytes, options)
    options.enable_profiling = True
    options.add_session_config_entry("late", "1")
    options.add_free_dimension_override_by_name("batch", 7)
    assert session.run(["sum"], FEED)[0].tolist() == [[2, 2]]
    assert (session.end_profiling(), session.get_profiling_start_time_ns()) == ("", 0)
    assert not session.get_session_options().enable_profiling
    with pytest.raises(RuntimeError, match="late"):
        session.get_session_options().get_session_config_entry("late")


@pytest.mark.parametrize(("way", "label"), [("name", "batch"), ("denotation", "DATA_BATCH")])
def test_a_free_dimension_can_be_fixed(runtime, adder_bytes, way, label):
    model = onnx.load_from_string(adder_bytes)
    for port in model.graph.input:
        port.type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    options = runtime.SessionOptions()
    override = getattr(options, f"add_free_dimension_override_by_{way}")
    override(label, 3)
    override("unused", 5)
    session = runtime.InferenceSession(model.SerializeToString(), options)
    assert [port.shape for port in session.get_inputs() + session.get_outputs()] == [[3, 2]] * 4
    assert session.run(None, dict.fromkeys("ab", np.ones((3, 2), np.float32)))[0].shape == (3, 2)
    with pytest.raises(runtime.capi.onnxruntime_pybind11_state.InvalidArgument):
        session.run(None, FEED)


def test_a_negative_size_leaves_a_dimension_free(runtime, adder_bytes):
    options = runtime.SessionOptions()
    options.add_free_dimension_override_by_name("batch", -1)
    assert runtime.InferenceSession(adder_bytes, options).run(None, FEED)[0].shape == (1, 2)


def test_an_initializer_can_be_replaced(runtime, weighted):
    options, value = runtime.SessionOptions(), runtime.OrtValue.ortvalue_from_numpy(X["x"] * 5)
    options.add_initializer("w", value)
    options.add_initializer("unused", value)
    with pytest.raises(RuntimeError, match="already been added"):
        options.add_initializer("w", value)
    session = runtime.InferenceSession(weighted.SerializeToString(), options)
    assert session.run(None, X)[0].tolist() == [6, 6]


def test_external_initializers_can_be_given_as_values(runtime, without_weights):
    options, value = runtime.SessionOptions(), runtime.OrtValue.ortvalue_from_numpy(X["x"] * 5)
    options.add_external_initializers(["w"], [value])
    assert runtime.InferenceSession(without_weights, options).run(None, X)[0].tolist() == [6, 6]
    options.add_external_initializers(["absent"], [value])
    with pytest.raises(runtime.capi.onnxruntime_pybind11_state.Fail, match="absent"):
        runtime.InferenceSession(without_weights, options)


def test_external_files_can_be_given_in_memory(runtime, without_weights):
    options, contents = runtime.SessionOptions(), np.float32([7, 8]).tobytes()
    options.add_external_initializers_from_files_in_memory(["weights.bin"], [contents], [8])
    assert runtime.InferenceSession(without_weights, options).run(None, X)[0].tolist() == [8, 9]


def test_external_files_can_be_found_through_a_config_entry(runtime, without_weights, tmp_path):
    options = runtime.SessionOptions()
    key = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(key, str(tmp_path))
    assert runtime.InferenceSession(without_weights, options).run(None, X)[0].tolist() == [2, 3]


def test_a_load_can_be_cancelled(runtime, adder_bytes):
    options = runtime.SessionOptions()
    options.set_load_cancellation_flag(True)
    with pytest.raises(runtime.capi.onnxruntime_pybind11_state.ModelLoadCanceled, match=" : 12 : "):
        runtime.InferenceSession(adder_bytes, options)
    options.set_load_cancellation_flag(False)
    assert len(runtime.InferenceSession(adder_bytes, options).get_inputs()) == 2


@pytest.mark.parametrize(("reads", "threads", "level"), [(0, 0, 99), (1, 3, 1)])
def test_a_model_can_carry_options(runtime, weighted, monkeypatch, reads, threads, level):
    monkeypatch.setenv("ORT_LOAD_CONFIG_FROM_MODEL", str(reads))
    fields = {"intra_op_num_threads": 3, "graph_optimization_level": 1}
    onnx.helper.set_model_props(weighted, {"ort_config": json.dumps({"session_options": fields})})
    session = runtime.InferenceSession(weighted.SerializeToString(), read_config_from_model=reads)
    options = session.get_session_options()
    assert (options.intra_op_num_threads, options.graph_optimization_level) == (threads, level)


def test_terminate_holds_until_it_is_cleared(runtime, adder_bytes):
    session, options = runtime.InferenceSession(adder_bytes), runtime.RunOptions()
    options.terminate = True
    options.logid = "set afterwards"
    with pytest.raises(runtime.capi.onnxruntime_pybind11_state.Fail, match="terminate flag"):
        session.run(None, FEED, options)
    options.terminate = False
    assert session.run(["sum"], FEED, options)[0].tolist() == [[2, 2]]
    with pytest.raises(TypeError):
        session.run(None, FEED, runtime.SessionOptions())
