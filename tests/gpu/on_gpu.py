"""Sessions on the provider under test, and where their profiles say that nodes ran."""

import atexit
import functools
import json
import os
import tempfile
from pathlib import Path

import harness
import numpy as np
from bridge import Bridge, WasmSession
from onnx import helper

import ferrule

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
NAME = os.environ.get("FERRULE_TEST_PROVIDER", "cuda")
IS_IN_PAGE = os.environ.get("FERRULE_TEST_HOST") == "chromium"
GPU = {
    "cuda": CUDA,
    "webgpu": "WebGpuExecutionProvider",
    "webgl": "WebGLExecutionProvider",
    "dml": "DmlExecutionProvider",
}[NAME]
FUSES_ATTENTION = NAME in ("cuda", "webgpu")
NativeSession = ferrule.InferenceSession  # which gpu_everywhere replaces
OFF, ALL = harness.LEVELS
UPLOAD, DOWNLOAD = "MemcpyFromHost", "MemcpyToHost"


def node(op, inputs, outputs, **attributes):
    """Inputs and outputs are names between spaces. The node is named after its first output."""
    names = [name.replace("-", "") for name in inputs.split()]
    return helper.make_node(op, names, outputs.split(), name=outputs.split()[0], **attributes)


@functools.cache
def page():
    scratch = tempfile.TemporaryDirectory()
    bridge = Bridge("relaxed", Path(scratch.name), is_in_page=True)
    atexit.register(scratch.cleanup)
    atexit.register(bridge.close)
    return bridge


def open_session(source, options, provider_options, **keywords):
    provider_options = {"use_tf32": 0, **provider_options}
    if IS_IN_PAGE:
        return WasmSession(page(), source, options, [(NAME, provider_options)], **keywords)
    session = NativeSession(source, options, [(GPU, provider_options)], **keywords)
    assert session.get_providers()[0] == GPU
    return session


def gpu_session(model, level=ALL, settings=None, **provider_options):
    """A session that cannot fall back, and whose products are exact unless that is changed."""
    options = ferrule.SessionOptions()
    options.graph_optimization_level = level
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    for name, value in (settings or {}).items():
        setattr(options, name, value)
    source = model if isinstance(model, Path) else model.SerializeToString()
    return open_session(source, options, provider_options)


def profile(model, feeds, level=ALL):
    """The outputs, and the `args` of the profile's event for each step."""
    with tempfile.TemporaryDirectory() as folder:
        settings = {"enable_profiling": True, "profile_file_prefix": f"{folder}/p"}
        session = gpu_session(model, level, settings)
        outputs = session.run(None, feeds)
        events = json.loads(Path(session.end_profiling()).read_text())
    return outputs, [event["args"] for event in events if event["cat"] == "Node"]


def operators_on(provider, steps):
    return [step["op_name"] for step in steps if step["provider"] == provider]


def kernels_of(steps):
    return [name for name in operators_on(GPU, steps) if name not in (UPLOAD, DOWNLOAD)]


def assert_like_cpu(model, feeds, levels=(OFF, ALL), on_cpu=(), rtol=1e-4, atol=1e-5):
    """Checks the results, and that only `on_cpu` ran there. Returns the last level's steps."""
    expected = harness.session(model, OFF).run(None, feeds)
    for level in levels:
        outputs, steps = profile(model, feeds, level)
        harness.assert_matches(outputs, expected, rtol, atol)
        assert operators_on(CPU, steps) == list(on_cpu)
    return steps


def layers(rng, count=6, width=64):
    """A model of enough kernels to be worth a graph, for an input `x` of any number of rows."""
    weights = {f"w{i}": harness.normal(rng, width, width) / 8 for i in range(count)}
    names = ["x", *(f"h{i}" for i in range(1, count)), "y"]
    nodes = []
    for i in range(count):
        nodes += [node("MatMul", f"{names[i]} w{i}", f"p{i}"), node("Tanh", f"p{i}", names[i + 1])]
    model = harness.make_model(nodes, {"x": np.zeros((1, width), np.float32)}, ["y"], weights)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "rows"
    return model
