"""What goes wrong gives an error with its cause and remedy, or a warning and the next provider."""

import numpy as np
import pytest
from harness import assert_matches, make_model, node_model, normal, session
from on_gpu import CPU, CUDA, gpu_session, layers, node

import ferrule


def test_a_wrong_device_is_an_error_or_a_warning(rng, capfd):
    model = layers(rng)
    with pytest.raises(ferrule.EPFail, match=r"no device 99.*check device_id"):
        gpu_session(model, device_id=99)
    lenient = ferrule.InferenceSession(model.SerializeToString(), None, [(CUDA, {"device_id": 99})])
    assert lenient.get_providers() == [CPU]
    assert "there is no device 99" in capfd.readouterr().err
    with pytest.raises(RuntimeError, match="there is no device 99"):
        ferrule.OrtValue.ortvalue_from_numpy(np.zeros(1), "cuda", 99)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"device_id": -1}, "device_id takes an integer"),
        ({"gpu_mem_limit": "2GB"}, "gpu_mem_limit takes an integer"),
        ({"use_tf32": "maybe"}, "use_tf32 takes 0 or 1"),
        ({"devise_id": 0}, "unknown option 'devise_id'"),
    ],
)
def test_a_bad_option(rng, option, message):
    with pytest.raises(ferrule.InvalidArgument, match=message):
        gpu_session(layers(rng), **option)


def test_onnx_runtime_s_other_options_are_accepted(rng):
    options = {
        "deviceId": 0,
        "cudnn_conv_use_max_workspace": "1",
        "cudnn_conv_algo_search": "HEURISTIC",
        "arena_extend_strategy": "kSameAsRequested",
    }
    assert gpu_session(layers(rng), **options).get_providers() == [CUDA, CPU]


def test_weights_beyond_the_limit(rng):
    with pytest.raises(ferrule.Fail, match="gpu_mem_limit is 50000; raise the limit"):
        gpu_session(layers(rng), gpu_mem_limit=50000)


def check_recovery(on_device, model, rng, message):
    """Idle blocks make way for a run that fits, and one that does not leaves the session usable."""
    for rows in 1000, 300, 1100, 9000, 4:
        feeds = {"x": normal(rng, rows, 64)}
        if rows == 9000:
            with pytest.raises(ferrule.Fail, match=message):
                on_device.run(None, feeds)
        else:
            assert_matches(on_device.run(None, feeds), session(model).run(None, feeds), 1e-4, 1e-5)


def test_a_run_beyond_the_limit(rng):
    model = layers(rng)
    check_recovery(gpu_session(model, gpu_mem_limit=1200000), model, rng, "gpu_mem_limit")


def test_the_device_runs_out_of_memory(rng, stand_in):
    model = layers(rng)
    stand_in["memory_bytes"] = stand_in["device_bytes"] + 1200000
    check_recovery(gpu_session(model), model, rng, "out of memory: use smaller inputs")


@pytest.mark.parametrize("index", [3, -4, 2**32])
@pytest.mark.parametrize("op", ["Gather", "GatherElements", "GatherND"])
def test_an_index_out_of_range(op, index):
    model, feeds = node_model(op, [np.arange(3, dtype=np.float32), np.array([index])])
    on_device = gpu_session(model)
    with pytest.raises(ferrule.InvalidArgument, match=rf"'tested' \({op}\): an index is out of"):
        on_device.run(None, feeds)
    assert on_device.run(None, {**feeds, "x1": np.array([-1])})[0] == 2


def test_the_node_that_divides_by_zero_is_named():
    feeds = {"a": np.array([4, 6]), "b": np.array([1, 0])}
    nodes = [node("Gather", "a b", "picked"), node("Div", "a b", "ratio")]
    with pytest.raises(ferrule.InvalidArgument, match=r"'ratio' \(Div\): integer division by zero"):
        gpu_session(make_model(nodes, feeds, ["picked", "ratio"])).run(None, feeds)


def test_a_wrong_shape_names_the_fused_node(rng):
    feeds = {"x": normal(rng, 2), "z": normal(rng, 3)}
    model = make_model([node("Exp", "x", "e"), node("Add", "e z", "y")], feeds, ["y"], dynamic=True)
    with pytest.raises(ferrule.RuntimeException, match=r"'y' \(Add\)"):
        gpu_session(model).run(None, feeds)


def test_a_lost_context(rng, stand_in, capsys):
    model, feeds = layers(rng), {"x": normal(rng, 2, 64)}
    strict = gpu_session(model)
    lenient = ferrule.InferenceSession(model.SerializeToString(), providers=[CUDA])
    stand_in["next_fault"] = 700
    try:
        for _ in range(2):
            with pytest.raises(ferrule.EPFail, match=r"ILLEGAL_ADDRESS.*lost: restart the process"):
                strict.run(None, feeds)
        assert_matches(lenient.run(None, feeds), session(model).run(None, feeds))
        assert "context is lost" in capsys.readouterr().out
        assert lenient.get_providers() == [CPU]
    finally:
        stand_in["lost_by"] = 0
