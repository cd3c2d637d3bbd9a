"""CUDA through ONNX Runtime's C API: its options, and memory on the device."""

import ctypes

import numpy as np
import ort_packages
import pytest
from harness import assert_matches, normal, session
from on_gpu import CUDA, layers
from ort_library import POINTER, Library

FLOAT, FATAL = 1, 4
SHAPE = np.int64([2, 64])


def texts(*items):
    return (ctypes.c_char_p * len(items))(*items)


def one(address):
    return (POINTER * 1)(address)


@pytest.fixture(scope="module")
def api(build_dir):
    return Library(ort_packages.stand_in(build_dir))


@pytest.fixture
def make(api):
    """Calls an entry that makes something of a kind, which is released after the test."""
    made = []

    def make(kind, entry, *arguments):
        made.append((kind, api.get(entry, *arguments)))
        return made[-1][1]

    yield make
    for kind, address in reversed(made):
        api.call(f"Release{kind}", address, result=None)


@pytest.fixture
def env(make):
    return make("Env", "CreateEnv", FATAL, b"")


@pytest.fixture
def options(make):
    return make("SessionOptions", "CreateSessionOptions")


@pytest.fixture
def model(rng):
    return layers(rng, count=2)


@pytest.fixture
def loading(env, options, model):
    """The arguments that load the model."""
    data = model.SerializeToString()
    return "CreateSessionFromArray", env, data, len(data), options


def append_by_options(api, env, options):
    cuda = api.get("CreateCUDAProviderOptions")
    api.do("UpdateCUDAProviderOptions", cuda, texts(b"use_tf32"), texts(b"0"), 1)
    api.do("SessionOptionsAppendExecutionProvider_CUDA_V2", options, cuda)
    api.call("ReleaseCUDAProviderOptions", cuda, result=None)


def append_by_struct(api, env, options):
    api.do("SessionOptionsAppendExecutionProvider_CUDA", options, bytes(64))


def append_by_export(api, env, options):
    assert not api.exports.OrtSessionOptionsAppendExecutionProvider_CUDA(POINTER(options), 0)


def append_by_name(api, env, options):
    api.do("SessionOptionsAppendExecutionProvider", options, CUDA.encode(), None, None, 0)


def append_by_device(api, env, options):
    devices = POINTER()
    api.get("GetEpDevices", env, ctypes.byref(devices))
    api.do("SessionOptionsAppendExecutionProvider_V2", options, env, devices, 1, None, None, 0)


def prefer_gpu(api, env, options):
    api.do("SessionOptionsSetEpSelectionPolicy", options, 3)


@pytest.mark.parametrize(
    "choose",
    [
        append_by_options,
        append_by_struct,
        append_by_export,
        append_by_name,
        append_by_device,
        prefer_gpu,
    ],
)
def test_each_way_to_choose_cuda_works(api, make, env, options, loading, choose):
    choose(api, env, options)
    # Only a session that uses the device has an allocator for it.
    memory = make("MemoryInfo", "CreateMemoryInfo", b"Cuda", 0, 0, 0)
    assert make("Allocator", "CreateAllocator", make("Session", *loading), memory)


def test_options_are_read_back_and_reach_the_provider(api, make, options, loading):
    cuda = make("CUDAProviderOptions", "CreateCUDAProviderOptions")
    api.do("UpdateCUDAProviderOptions", cuda, texts(b"colour"), texts(b"red"), 1)
    api.do("UpdateCUDAProviderOptionsWithValue", cuda, b"user_compute_stream", 4096)
    assert api.get("GetCUDAProviderOptionsByName", cuda, b"user_compute_stream") == 4096
    allocator = api.get("GetAllocatorWithDefaultOptions")
    text = api.get("GetCUDAProviderOptionsAsString", cuda, allocator)
    assert ctypes.string_at(text) == b"colour=red;user_compute_stream=4096"
    api.do("AllocatorFree", allocator, text)
    api.do("SessionOptionsAppendExecutionProvider_CUDA_V2", options, cuda)
    assert "colour" in api.outcome(*loading, one(None))[1]


def test_a_state_goes_round_on_the_device(api, make, env, options, loading, model, rng):
    append_by_options(api, env, options)
    on_device = make("Session", *loading)
    host = make("MemoryInfo", "CreateCpuMemoryInfo", 0, 0)
    memory = make("MemoryInfo", "CreateMemoryInfo", b"Cuda", 0, 0, 0)
    allocator = make("Allocator", "CreateAllocator", on_device, memory)
    first = normal(rng, *SHAPE)
    last, address = np.zeros_like(first), api.get("AllocatorAlloc", allocator, first.nbytes)

    def wrap(place, data):
        form = first.nbytes, SHAPE.ctypes.data, 2, FLOAT
        return make("Value", "CreateTensorWithDataAsOrtValue", place, data, *form)

    def run(x, bind_output, y):
        api.do("BindInput", binding, b"x", x)
        api.do(bind_output, binding, b"y", y)
        api.do("SynchronizeBoundInputs", binding)
        api.do("RunWithBinding", on_device, None, binding)

    wrapped = wrap(memory, address)
    owned = make("Value", "CreateTensorAsOrtValue", allocator, SHAPE.ctypes.data, 2, FLOAT)
    binding = make("IoBinding", "CreateIoBinding", on_device)
    api.do("CopyTensors", env, one(wrap(host, first.ctypes.data)), one(wrapped), None, 1)
    run(wrapped, "BindOutput", owned)
    run(owned, "BindOutputToDevice", memory)

    values, default = ctypes.POINTER(POINTER)(), api.get("GetAllocatorWithDefaultOptions")
    assert api.get("GetBoundOutputValues", binding, default, ctypes.byref(values)) == 1
    place = api.get("GetTensorMemoryInfo", values[0])
    assert ctypes.string_at(api.get("MemoryInfoGetName", place)) == b"Cuda"
    run(values[0], "BindOutput", wrap(host, last.ctypes.data))
    api.call("ReleaseValue", values[0], result=None)
    api.do("AllocatorFree", default, values)
    api.do("AllocatorFree", allocator, address)

    expected, on_cpu = first, session(model)
    for _ in range(3):
        (expected,) = on_cpu.run(None, {"x": expected})
    assert_matches(last, expected, 1e-4, 1e-5)
