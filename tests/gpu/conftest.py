"""The CUDA provider's tests run on the stand-in for the driver, or with --real-gpu on a GPU.
With FERRULE_TEST_PROVIDER=webgpu, that provider is tested on whatever adapter it finds; and
with FERRULE_TEST_HOST=chromium too, in that browser. `make check-dml` runs them for dml.

A process keeps the driver that it first finds, so these tests have processes of their own.
"""

import os

import numpy as np
import pytest
from on_gpu import IS_IN_PAGE, NAME

from ferrule import _core

# The tests that are for only one of the providers.
OWN_TOPICS = {
    "cuda": ["custom", "device_values", "failures", "gathering", "ort_abi", "replay", "starting"],
    "webgpu": ["webgpu"],
    "webgl": ["webgl"],
    "dml": ["dml"],
}
collect_ignore = [
    f"test_{topic}.py" for name, topics in OWN_TOPICS.items() if name != NAME for topic in topics
]
if NAME == "dml":  # these count the kernels that the other providers generate
    collect_ignore += ["test_lowering.py", "test_models.py"]
else:
    import nvidia_packages

HOW_TO_GET_WEBGPU = """`make check-webgpu` gets wgpu-native if micromamba is on the path. Or:
    conda create -p ~/wgpu -c conda-forge wgpu-native=27
    export FERRULE_WGPU_LIBRARY=~/wgpu/lib/libwgpu_native.so
For a Vulkan driver that needs no GPU, on Debian or Ubuntu:
    apt-get install mesa-vulkan-drivers libvulkan1"""


def pytest_addoption(parser):
    parser.addoption("--real-gpu", action="store_true", help="use the machine's own GPU")


@pytest.fixture(scope="session")
def toolkit():
    return nvidia_packages.find_toolkit()


@pytest.fixture(scope="session", autouse=True)
def driver(request, build_dir):
    """The stand-in, or None on a real GPU and for the other providers."""
    if IS_IN_PAGE or NAME == "dml":
        return None
    if NAME == "webgpu":
        if reason := _core.why_unavailable(NAME):
            pytest.skip(f"{reason}\n{HOW_TO_GET_WEBGPU}")
        return None
    if request.config.getoption("--real-gpu"):
        return None
    toolkit = request.getfixturevalue("toolkit")
    folder = nvidia_packages.build_stand_in(toolkit, build_dir)
    os.environ["FERRULE_CUDA_PATH"] = f"{folder}:{toolkit / 'lib'}"
    # Its images are of no use to a real driver, so they stay out of the user's cache.
    os.environ["FERRULE_KERNEL_CACHE"] = str(folder / "images")
    return nvidia_packages.StandIn(folder)


@pytest.fixture
def stand_in(driver):
    """For tests that count the driver's calls, or make it fail."""
    if driver is None:
        pytest.skip("needs the stand-in for the driver")
    settings = ("memory_bytes", "refuses_products", "spoils_captures")
    before = {name: driver[name] for name in settings}
    yield driver
    for name, value in before.items():
        driver[name] = value


@pytest.fixture
def rng():
    return np.random.default_rng(7)
