"""Whole models do all their floating-point work on the device, and agree with the CPU."""

import pytest
from on_gpu import (
    CPU,
    DOWNLOAD,
    FUSES_ATTENTION,
    GPU,
    NAME,
    UPLOAD,
    gpu_session,
    kernels_of,
    operators_on,
    profile,
)

import ferrule
from bench import accuracy, cache, catalogue
from bench.feeds import Pages, Photos, Sentences

TOLERANCE = 1e-3

# Sizes that the stand-in runs in seconds, and the most kernels that a run should need.
SMALL = {
    "resnet50": ([Photos(1, 64, 64), Photos(2, 37, 45)], 60),
    "mobilenetv2": ([Photos(1, 64, 64), Photos(2, 37, 45)], 60),
    "minilm": ([Sentences(2, 37), Sentences(1, 2)], 110 if FUSES_ATTENTION else 130),
    "ppocr_det": ([Pages(1, 64, 96), Pages(2, 32, 32)], 200),
}
EXPORTED = ("resnet50", "mobilenetv2")
MODELS = {model.name: model for model in catalogue.MODELS}


def fetch(name, driver):
    """On a real NVIDIA GPU nothing is downloaded, since such machines are often offline."""
    if (
        NAME == "cuda"
        and driver is None
        and not (cache.root() / "models" / f"{name}.onnx").exists()
    ):
        pytest.skip("the model is not in the cache")
    try:
        return MODELS[name].fetch()
    except cache.UnavailableError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.full] if n in EXPORTED else []) for n in SMALL]
)
def test_model(name, driver):
    path, (cases, most_steps) = fetch(name, driver), SMALL[name]
    on_cpu, on_device = ferrule.InferenceSession(path), gpu_session(path)
    for case in (*cases, cases[0]):  # the last is a replay
        feeds = case.feeds()
        error = accuracy.worst_error(on_device.run(None, feeds), on_cpu.run(None, feeds))
        assert error <= TOLERANCE, case

    _, steps = profile(path, feeds)
    on_host = [step for step in steps if step["provider"] == CPU]
    assert not [step for step in on_host if "float" in str(step["output_type_shape"])]
    assert operators_on(GPU, steps).count(UPLOAD) == len(feeds)
    assert DOWNLOAD not in operators_on(GPU, steps)
    assert len(kernels_of(steps)) <= most_steps


@pytest.mark.full
@pytest.mark.parametrize("name", ["efficientnet_b0", "bert", "magika", "silero_vad", "ppocr_rec"])
def test_further_model(name, driver):
    """These have control flow, or nodes that the provider declines."""
    path = fetch(name, driver)
    case = {"efficientnet_b0": Photos(1, 64, 64), "bert": Sentences(2, 9)}.get(
        name, MODELS[name].cases[0]
    )
    feeds = case.feeds()
    outputs, steps = profile(path, feeds)
    assert kernels_of(steps)
    assert (
        accuracy.worst_error(outputs, ferrule.InferenceSession(path).run(None, feeds)) <= TOLERANCE
    )
