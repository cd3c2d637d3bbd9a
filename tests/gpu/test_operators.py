"""The operators' own tests, with their drawn shapes and attributes, on a GPU provider."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from on_gpu import NAME

HERE = Path(__file__).parent

# By file, with the tests that are about the CPU's own algorithms or wording.
FILES = {
    "ops/test_broadcasting.py": ["division_by_zero"],
    "ops/test_cast.py": ["rounded_once"],  # an integer reaches bfloat16 through float32
    "ops/test_control.py": [],
    "ops/test_conv.py": ["winograd"],
    "ops/test_indexing.py": ["refusals"],
    "ops/test_matmul.py": [],
    "ops/test_movement.py": [],
    "ops/test_normalization.py": [],
    "ops/test_reduce.py": [],
    "ops/test_resize.py": [],
    "ops/test_unary.py": [],
    "optimizer/test_random_graphs.py": [],
}

# Tests that hold a function to its last bits, as shaders do not compute it.
LAST_BITS = ["pow_is_within_one_ulp", "(pow_of_a_scalar_exponent and 2.5-float32)"]
INEXACT = {"webgpu": [*LAST_BITS, "(test_variadic and float32-Mean)"], "webgl": LAST_BITS}


@pytest.mark.full
@pytest.mark.parametrize("file", FILES)
def test_file(file, request):
    if request.config.getoption("--real-gpu"):
        pytest.skip("their tolerances are for the CPU's rounding, which a real GPU does not share")
    selection = " and ".join(f"not {word}" for word in FILES[file] + INEXACT.get(NAME, []))
    command = [sys.executable, "-m", "pytest", "-q", "-p", "gpu_everywhere", "-k", selection]
    path = f"{HERE}{os.pathsep}{os.environ['PYTHONPATH']}"
    result = subprocess.run(
        [*command, "--tb=short", HERE.parent / file],
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout[-5000:]
