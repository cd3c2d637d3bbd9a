"""The CUDA provider's tests run on the stand-in for the driver, or with --real-gpu on a GPU.

A process keeps the driver that it first finds, so these tests have processes of their own.
"""

import os

import numpy as np
import nvidia_packages
import pytest


def pytest_addoption(parser):
    parser.addoption("--real-gpu", action="store_true", help="use the machine's own GPU")


@pytest.fixture(scope="session")
def toolkit():
    return nvidia_packages.find_toolkit()


@pytest.fixture(scope="session", autouse=True)
def driver(request, build_dir):
    """The stand-in, or None on a real GPU."""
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
