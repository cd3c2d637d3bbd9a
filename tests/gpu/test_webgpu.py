"""What is WebGPU's own: its options and limits, and the arithmetic that WGSL lacks."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from harness import assert_matches, make_model, node_model, normal, session
from on_gpu import ALL, IS_IN_PAGE, OFF, assert_like_cpu, gpu_session, layers, node

import ferrule


@pytest.mark.parametrize(("layout", "transposes"), [("NHWC", True), ("NCHW", False)])
def test_the_preferred_layout_is_used(rng, capfd, layout, transposes):
    inputs = [normal(rng, 1, 3, 6, 5), normal(rng, 4, 3, 3, 3)]
    model, feeds = node_model("Conv", inputs, fed=1)
    on_device = gpu_session(model, settings={"log_severity_level": 1}, preferredLayout=layout)
    assert ("Transpose" in capfd.readouterr().err.partition("program:")[2]) == transposes
    assert_matches(on_device.run(None, feeds), session(model).run(None, feeds), 1e-4, 1e-5)


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize(
    ("op", "x", "w", "attrs"),
    [
        ("Conv", (2, 8, 5, 7), (76, 8, 3, 3), {"pads": [1, 0, 2, 1]}),
        ("Conv", (1, 3, 9), (7, 3, 4), {"strides": [2], "dilations": [2]}),
        ("Conv", (1, 8, 3, 3), (24, 4, 1, 1), {"group": 2}),
        ("Conv", (1, 12, 4, 5), (12, 1, 3, 3), {"group": 12, "pads": [1] * 4}),
        ("Conv", (1, 5, 4, 5), (10, 1, 2, 2), {"group": 5}),
        ("Conv", (1, 4, 3, 3, 3), (4, 4, 3, 3, 3), {}),
        ("ConvTranspose", (1, 8, 3, 2), (8, 4, 2, 3), {"group": 2, "strides": [2, 2]}),
    ],
)
def test_tiles_of_every_form(rng, layout, op, x, w, attrs):
    """The first element is NaN, which must not spread by way of the padding."""
    image = normal(rng, *x)
    image.flat[0] = np.nan
    model, feeds = node_model(op, [image, normal(rng, *w)], attrs, fed=1)
    found = gpu_session(model, preferredLayout=layout).run(None, feeds)
    assert_matches(found, session(model, OFF).run(None, feeds), 1e-4, 1e-5)


def test_named_nodes_are_left_to_the_cpu(rng, capfd):
    model, feeds = layers(rng, 12), {"x": normal(rng, 2, 64)}
    on_device = gpu_session(model, settings={"log_severity_level": 1}, forceCpuNodeNames="p1\nh5")
    declined = re.findall(r"node '(\w+)' .*options name it", capfd.readouterr().err)
    assert declined == ["p1", "h5"]
    assert_matches(on_device.run(None, feeds), session(model).run(None, feeds), 1e-4, 1e-5)


def test_a_bad_layout(rng):
    with pytest.raises(ferrule.InvalidArgument, match="takes NHWC or NCHW, not 'CHW'"):
        gpu_session(layers(rng), preferredLayout="CHW")


@pytest.mark.skipif(IS_IN_PAGE, reason="bindings/js/test/webgpu.test.js has a browser's reasons")
@pytest.mark.parametrize(
    ("variable", "message"),
    [
        ("FERRULE_WGPU_LIBRARY", "needs the library wgpu-native 27"),
        ("VK_ICD_FILENAMES", "finds no adapter; install or update"),
    ],
)
def test_why_it_cannot_start(run_ferrule, monkeypatch, variable, message):
    monkeypatch.setenv(variable, os.devnull)
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", os.devnull)
    providers = json.loads(run_ferrule("providers", "--json").stdout)["providers"]
    assert message in next(entry["reason"] for entry in providers if entry["name"] == "webgpu")


def test_a_tensor_beyond_the_adapter_s_limits_leaves_the_session_usable():
    model, feeds = node_model(
        "Expand", [np.ones(1, np.float32), np.array([2**29 - 1 if IS_IN_PAGE else 2**36])]
    )
    on_device = gpu_session(model)
    with pytest.raises(ferrule.EPFail, match=r"above the \w+'s limit"):
        on_device.run(None, feeds)
    assert on_device.run(None, {**feeds, "x1": np.array([2])})[0].tolist() == [1, 1]


def test_more_workgroups_than_fit_on_an_axis(rng):
    assert_like_cpu(*node_model("Neg", [normal(rng, 65536 * 64 + 3)]), [ALL], rtol=0, atol=0)


def test_a_fault_names_its_node():
    model, feeds = node_model("Gather", [np.zeros(3, np.float32), np.array([2**32])])
    with pytest.raises(ferrule.InvalidArgument, match=r"'tested' \(Gather\): an index is out of"):
        gpu_session(model).run(None, feeds)


def test_threads_share_a_session(rng):
    model, feeds = layers(rng), [{"x": normal(rng, 1 + i % 3, 64)} for i in range(24)]
    on_device = gpu_session(model)
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda feed: on_device.run(None, feed), feeds))
    assert_matches(results, [session(model).run(None, feed) for feed in feeds], 1e-4, 1e-5)


def draw_longs(rng, count=3000):
    """Of every length in bits, and never 0."""
    longs = rng.integers(-(2**63), 2**63, count) >> rng.integers(0, 63, count)
    return np.where(longs == 0, -(2**63), longs)


@pytest.mark.parametrize("op", ["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Less"])
def test_arithmetic_on_64_bits(rng, op):
    assert_like_cpu(*node_model(op, [draw_longs(rng), draw_longs(rng)]), [ALL])


def test_conversions_of_64_bits(rng):
    feeds = {"long": draw_longs(rng), "real": draw_longs(rng).astype(np.float32) * np.float32(1.3)}
    nodes = [node("Cast", "long", "a", to=1), node("Cast", "real", "b", to=7)]
    assert_like_cpu(make_model(nodes, feeds, ["a", "b"]), feeds, [ALL], rtol=0, atol=0)


@pytest.mark.parametrize(("dtype", "number"), [(np.float16, 10), (ml_dtypes.bfloat16, 16)])
def test_narrow_floats_round_to_even(dtype, number):
    """Every narrow number, and the points halfway to its neighbours."""
    narrow = np.arange(2**16, dtype=np.uint16).view(dtype).astype(np.float32)
    with np.errstate(all="ignore"):
        x = np.concatenate([narrow, narrow[1:] / 2 + narrow[:-1] / 2, np.float32([65520, 1e30])])
    assert_like_cpu(*node_model("Cast", [x], {"to": number}), [ALL], rtol=0, atol=0)


def test_the_remainder_of_a_large_quotient_is_exact(rng):
    inputs = [normal(rng, 500) * np.float32(1e9), normal(rng, 500)]
    assert_like_cpu(*node_model("Mod", inputs, {"fmod": 1}), [ALL], rtol=0, atol=0)
