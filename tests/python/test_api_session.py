"""Sessions, providers and the module's functions, in both packages."""

import importlib
import queue
import threading

import numpy as np
import pytest

CPU = ["CPUExecutionProvider"]
FEED = dict.fromkeys("ab", np.ones((1, 2), np.float32))


def test_a_default_can_be_overridden(runtime, saved):
    session = runtime.InferenceSession(
        saved("g (float[2] x, float[2] w) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }")
    )
    assert session.run(None, {"x": [1, 1]})[0].tolist() == [2, 3]
    assert session.run(None, {"x": [1, 1], "w": np.float32([5, 6])})[0].tolist() == [6, 7]


def test_the_private_attributes_that_clients_read(runtime, adder_bytes, tmp_path):
    (tmp_path / "m.onnx").write_bytes(adder_bytes)
    from_path = runtime.InferenceSession(tmp_path / "m.onnx")
    from_bytes = runtime.InferenceSession(adder_bytes)
    assert (from_path._model_path, from_path._model_bytes) == (str(tmp_path / "m.onnx"), None)
    assert (from_bytes._model_path, from_bytes._model_bytes) == (None, adder_bytes)
    assert from_path._providers == from_path.get_providers() == CPU
    assert from_path._provider_options == from_path.get_provider_options() == {CPU[0]: {}}
    assert isinstance(from_path._sess_options, runtime.SessionOptions)
    assert from_path._inputs_meta is from_path.get_inputs()


def test_a_subclass_can_add_attributes(runtime, adder_bytes):
    class Named(runtime.InferenceSession):
        def __init__(self, model):
            super().__init__(model, unknown_keyword=1)
            self.name = self._session = self._options = "mine"

    session = Named(adder_bytes)
    assert (session.name, len(session.run(None, FEED))) == ("mine", 2)


def test_a_port_prints_readably(runtime, adder_bytes):
    port = runtime.InferenceSession(adder_bytes).get_inputs()[0]
    assert str(port) == "NodeArg(name='a', type='tensor(float)', shape=['batch', 2])"
    assert isinstance(port, runtime.NodeArg)


def test_what_a_session_says_about_devices(runtime, adder_bytes):
    session = runtime.InferenceSession(adder_bytes)
    infos = session.get_input_memory_infos() + session.get_output_memory_infos()
    assert [(info.name, info.device_id, info.mem_type) for info in infos] == [("Cpu", 0, 0)] * 4
    assert [device.ep_name for device in session.get_input_epdevices()] == CPU * 2


def test_the_cpu_takes_no_tuning(runtime, adder_bytes):
    session = runtime.InferenceSession(adder_bytes)
    results = [{"ep": "other", "results": {}, "validators": {}}]
    session.set_ep_dynamic_options({"any": "1"})
    session.set_tuning_results(results)
    assert session.get_tuning_results() == []
    with pytest.raises(RuntimeError, match="other"):
        session.set_tuning_results(results, error_on_invalid=True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "request_", [(None,), ([],), (CPU,), ([(*CPU, {"any": 1})],), (CPU, [{"any": "1"}])]
)
def test_the_cpu_can_be_requested_in_every_form(runtime, adder_bytes, request_, capsys):
    session = runtime.InferenceSession(adder_bytes, None, *request_)
    assert session.get_provider_options() == {CPU[0]: {}}
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("providers", "warning"),
    [
        (["TensorrtExecutionProvider"], "'TensorrtExecutionProvider' is not in available"),
        ([("TensorrtExecutionProvider", {"device_id": 0}), *CPU], "is not in available"),
        (CPU * 2, "Duplicate provider"),
    ],
)
def test_a_provider_is_skipped_with_a_warning(runtime, adder_bytes, capsys, providers, warning):
    with pytest.warns(UserWarning, match=warning):
        session = runtime.InferenceSession(adder_bytes, providers=providers)
    with pytest.warns(UserWarning, match=warning):
        session.set_providers(providers)
    assert session.get_providers() == CPU
    assert session.run(["sum"], FEED)[0].tolist() == [[2, 2]]
    assert capsys.readouterr().out == ""


@pytest.mark.filterwarnings("ignore:Specified provider", "ignore:Duplicate provider")
@pytest.mark.parametrize(
    ("request_", "error"),
    [((["Mistyped"],), RuntimeError), (([1],), ValueError), ((CPU, [{}, {}]), ValueError)],
)
def test_a_mistaken_request_falls_back_unless_told_not_to(
    runtime, adder_bytes, request_, error, capsys
):
    assert runtime.InferenceSession(adder_bytes, None, *request_).get_providers() == CPU
    assert "EP Error" in capsys.readouterr().out
    with pytest.raises(error):
        runtime.InferenceSession(adder_bytes, None, *request_, enable_fallback=0)


@pytest.mark.filterwarnings("ignore:Specified provider", "ignore:Duplicate provider")
def test_a_bare_name_for_providers_falls_back(runtime, adder_bytes, capsys):
    assert runtime.InferenceSession(adder_bytes, providers=CPU[0]).get_providers() == CPU
    assert "EP Error" in capsys.readouterr().out


@pytest.mark.parametrize("way", ["name", "device", "policy", "delegate"])
def test_options_can_choose_providers(runtime, adder_bytes, way):
    options = runtime.SessionOptions()
    assert not options.has_providers()
    if way == "name":
        options.add_provider(CPU[0], {})
    elif way == "device":
        options.add_provider_for_devices(runtime.get_ep_devices()[-1:], {})
    elif way == "policy":
        options.set_provider_selection_policy(runtime.OrtExecutionProviderDevicePolicy.PREFER_CPU)
    else:
        options.set_provider_selection_policy_delegate(lambda devices, *_: devices[-1:])
    assert options.has_providers()
    assert runtime.InferenceSession(adder_bytes, options).get_providers() == CPU


def test_a_change_of_providers_keeps_the_options(runtime, adder_bytes):
    options = runtime.SessionOptions()
    options.add_free_dimension_override_by_name("batch", 1)
    session = runtime.InferenceSession(adder_bytes, options)
    session.disable_fallback()
    session.set_providers(CPU, [{}])
    session.enable_fallback()
    assert session.get_inputs()[0].shape == [1, 2]


def test_run_async_calls_back_on_another_thread(runtime, options_of, adder_bytes):
    options = options_of(runtime, intra_op_num_threads=2, log_severity_level=4)
    session, results = runtime.InferenceSession(adder_bytes, options), queue.SimpleQueue()

    def callback(outputs, user_data, error):
        results.put(([y.tolist() for y in outputs], user_data, error, threading.get_ident()))

    session.run_async(["neg"], FEED, callback, "mine")
    *result, thread = results.get(timeout=120)
    assert result == [[[[-1, -1]]], "mine", ""]
    assert thread != threading.get_ident()

    misfit = {"a": np.ones((2, 2), np.float32), "b": np.ones((3, 2), np.float32)}
    session.run_async(None, misfit, callback, None)
    outputs, _, error, _ = results.get(timeout=120)
    assert (outputs, "Add" in error) == ([], True)
    with pytest.raises(ValueError, match="missing"):
        session.run_async(None, {}, callback, None)


def test_module_functions(runtime):
    available = runtime.get_available_providers()
    assert available[-1:] == runtime.get_all_providers()[-1:] == CPU
    assert {*available, "CUDAExecutionProvider"} <= set(runtime.get_all_providers())
    assert (runtime.get_device() == "GPU") == bool(
        {"CUDAExecutionProvider", "WebGpuExecutionProvider"} & set(available)
    )
    assert runtime.get_version_string() == runtime.__version__
    assert "Build Info" in runtime.get_build_info()
    assert runtime.get_ep_devices()[-1].device.type == runtime.OrtHardwareDeviceType.CPU
    assert runtime.disable_telemetry_events() is None
    with pytest.raises(RuntimeError, match="severity"):
        runtime.set_default_logger_severity(5)


def test_descriptions_of_memory(runtime):
    device = runtime.OrtDevice.make("cuda", 1)
    assert (device.device_type(), device.device_id()) == (1, 1)
    assert runtime.OrtArenaCfg({"max_mem": 5}).max_mem == runtime.OrtArenaCfg(5, 0, 1, 2).max_mem
    with pytest.raises(RuntimeError, match="mistyped"):
        runtime.OrtArenaCfg({"mistyped": 1})
    arena, default = runtime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, runtime.OrtMemType.DEFAULT
    assert runtime.OrtMemoryInfo("Cpu", arena, 0, default).allocator_type == arena


@pytest.mark.parametrize("module", ["onnxruntime_pybind11_state", "_pybind_state"])
def test_the_extensions_names(runtime, module):
    state = importlib.import_module(f"{runtime.__name__}.capi.{module}")
    errors = """Fail InvalidArgument NoSuchFile NoModel EngineError RuntimeException InvalidProtobuf
        ModelLoaded NotImplemented InvalidGraph EPFail ModelLoadCanceled ModelRequiresCompilation
        NotFound"""
    assert {getattr(state, name).__bases__ for name in errors.split()} == {(Exception,)}
    assert state.SessionOptions is runtime.SessionOptions
    assert state.GraphOptimizationLevel is runtime.GraphOptimizationLevel
    assert state.get_available_providers() == runtime.get_available_providers()


def test_the_python_classes_module(runtime):
    classes = importlib.import_module(f"{runtime.__name__}.capi.onnxruntime_inference_collection")
    assert (classes.InferenceSession, classes.OrtValue) == (
        runtime.InferenceSession,
        runtime.OrtValue,
    )
    assert issubclass(runtime.InferenceSession, classes.Session)
    assert classes.get_ort_device_type("cpu") == 0


def test_the_example_models(runtime):
    get_example = importlib.import_module(f"{runtime.__name__}.datasets").get_example

    def run(name, feed):
        return runtime.InferenceSession(get_example(name)).run(None, feed)

    ones = np.ones((3, 2), np.float32)
    assert run("mul_1.onnx", {"X": ones})[0].tolist() == [[1, 2], [3, 4], [5, 6]]
    assert (run("sigmoid.onnx", {"x": np.zeros((3, 4, 5), np.float32)})[0] == 0.5).all()
    labels, odds = run("logreg_iris.onnx", {"float_input": ones})
    assert (labels.shape, [list(row) for row in odds]) == ((3,), [[0, 1, 2]] * 3)
    with pytest.raises(FileNotFoundError):
        get_example("absent.onnx")
