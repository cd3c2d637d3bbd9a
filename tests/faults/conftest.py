import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from cases import one_backend_case_per_operator, suite, write_backend_case, write_case
from small_models import SMALL_MODELS

from tests.isa import kernel_models

HERE = Path(__file__).parent


@pytest.fixture
def torture(build_dir, tmp_path):
    """Puts cases through a trial, and returns the figures that it prints, by name."""

    def run(trial, cases, isa=None, **options):
        programs = Path(os.environ.get("FERRULE_TORTURE_BUILD", build_dir)) / "tests/faults"
        environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
        environment["ASAN_OPTIONS"] = "abort_on_error=1:allocator_may_return_null=1"
        environment["TSAN_OPTIONS"] = "abort_on_error=1:halt_on_error=1"
        environment.pop("LSAN_OPTIONS", None)
        if isa:
            environment["FERRULE_ISA"] = isa
        figures = {}
        # In portions, since a command line has a greatest length.
        for start in range(0, len(cases), 4000):
            settings = [f"{name}={value}" for name, value in options.items()]
            result = subprocess.run(
                [programs / "torture", trial, *settings, *cases[start : start + 4000]],
                cwd=tmp_path,
                env=environment,
                capture_output=True,
                text=True,
                errors="replace",
            )
            assert result.returncode == 0, result.stderr
            for name, value in map(str.split, result.stdout.splitlines()):
                figures[name] = figures.get(name, 0) + int(value) if value.isdigit() else value
        assert figures["cases"] == len(cases)
        # Many of the recorded cases test refusals. Elsewhere one would make the trial idle.
        assert figures["refusals"] <= (len(cases) // 3 if len(cases) > 1000 else 0)
        return figures

    return run


@pytest.fixture(scope="session")
def is_sanitized(build_dir):
    """A load then takes ten times as long, so the sweeps are thinner."""
    return bool(
        re.search(r"^FERRULE_SANITIZE:\w+=.", (build_dir / "CMakeCache.txt").read_text(), re.M)
    )


@pytest.fixture(scope="session")
def small_cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    return [write_case(folder / make.__name__, *make()) for make in SMALL_MODELS]


@pytest.fixture(scope="session")
def kernel_cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    return [write_case(folder / f.__name__, *kernel_models.make(f)) for f in kernel_models.FAMILIES]


@pytest.fixture(scope="session")
def operator_cases(tmp_path_factory, is_sanitized):
    folder = tmp_path_factory.mktemp("operators")
    names = one_backend_case_per_operator()[:: 8 if is_sanitized else 1]
    return [write_backend_case(folder, name) for name in names]


@pytest.fixture(scope="session")
def all_cases(build_dir, tmp_path_factory):
    """ONNX's backend suite, and what the tests of operators, passes and formats run."""
    folder = tmp_path_factory.mktemp("all")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "recorder", "-m", "not full"]
    result = subprocess.run(
        [*command, "tests/ops", "tests/optimizer", "tests/formats"],
        cwd=HERE.parents[1],
        env={**os.environ, "FERRULE_CASES": folder, "PYTHONPATH": f"{build_dir}/python:{HERE}"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout
    for name in suite.CASES:
        write_backend_case(folder, name)
    return sorted(path.with_suffix("") for path in folder.glob("*.onnx"))
