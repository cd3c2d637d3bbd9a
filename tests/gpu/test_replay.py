"""CUDA graphs, the kernel cache, and the options that steer them."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import assert_matches, normal, session
from on_gpu import gpu_session, layers

import ferrule
from bench import accuracy

LAUNCHES = ("kernel_launches", "products", "graph_launches")


@pytest.fixture
def model(rng):
    return layers(rng)


@pytest.fixture
def run_checked(model, rng):
    on_cpu = session(model)

    def run(on_device, rows):
        feeds = {"x": normal(rng, rows, 64)}
        assert_matches(on_device.run(None, feeds), on_cpu.run(None, feeds), 1e-4, 1e-5)

    return run


def test_a_run_on_repeated_shapes_is_one_launch(model, run_checked, stand_in):
    on_device = gpu_session(model)
    assert stand_in.count(lambda: run_checked(on_device, 3), *LAUNCHES) == (6, 6, 0)
    run_checked(on_device, 3)
    assert stand_in.count(lambda: run_checked(on_device, 3), *LAUNCHES, "heuristics") == (
        0,
        0,
        1,
        0,
    )


def test_replays_follow_shapes_that_alternate_and_grow(model, run_checked):
    on_device = gpu_session(model)
    for rows in [3, 5] * 3 + [5000, 3] + [3] * 20 + [5, 5, 5]:
        run_checked(on_device, rows)


def test_replay_can_be_turned_off(model, run_checked, stand_in):
    on_device = gpu_session(model, enable_cuda_graph=False)
    assert stand_in.count(lambda: [run_checked(on_device, 3) for _ in range(3)], "captures") == (0,)


def test_a_capture_that_fails_costs_only_the_replay(model, run_checked, stand_in):
    stand_in["spoils_captures"] = 1
    on_device = gpu_session(model)
    counts = stand_in.count(
        lambda: [run_checked(on_device, 3) for _ in range(4)], "captures", "graph_launches"
    )
    assert counts == (1, 0)


def test_new_shapes_need_no_new_kernels(model, run_checked, stand_in):
    on_device = gpu_session(model)
    run_checked(on_device, 2)
    assert stand_in.count(lambda: [run_checked(on_device, n) for n in range(1, 50)], "modules") == (
        0,
    )


def test_threads_share_a_session(model, rng):
    on_device, on_cpu = gpu_session(model), session(model)
    feeds = [{"x": normal(rng, 1 + i % 2, 64)} for i in range(60)]
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda feed: on_device.run(None, feed), feeds))
    assert_matches(results, [on_cpu.run(None, feed) for feed in feeds], 1e-4, 1e-5)


def test_tf32_is_coarser_and_is_the_default(model, rng, driver):
    feeds = {"x": normal(rng, 256, 64)}
    expected = session(model).run(None, feeds)
    default = ferrule.InferenceSession(
        model.SerializeToString(), providers=["CUDAExecutionProvider"]
    )
    assert accuracy.worst_error(gpu_session(model).run(None, feeds), expected) < 1e-5
    least = 1e-5 if driver else 0  # a GPU may do so small a product without tensor cores
    assert least <= accuracy.worst_error(default.run(None, feeds), expected) < 5e-3


def test_work_goes_to_the_user_s_stream(model, run_checked, stand_in):
    driver, context, stream = stand_in.library, ctypes.c_void_p(), ctypes.c_void_p()
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxPushCurrent_v2(context)
    driver.cuStreamCreate(ctypes.byref(stream), 0)
    on_device = gpu_session(model, user_compute_stream=stream.value, has_user_compute_stream=1)
    for _ in range(3):
        run_checked(on_device, 3)
        assert stand_in["last_awaited_stream"] == stream.value
    del on_device
    assert stand_in["context_depth"] == 1
    driver.cuStreamDestroy_v2(stream)
    driver.cuCtxPopCurrent_v2(ctypes.byref(context))
