"""The fuzz targets on their seeds and on changed copies, the same ones every time."""

import os
import re
import resource
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

ROOT = Path(__file__).parents[2]


def make_seeds(folder, *flags):
    command = [sys.executable, "-m", "tests.fuzz.seeds", folder, *flags]
    made = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert made.returncode == 0, made.stdout + made.stderr
    return folder


@pytest.fixture(scope="module")
def few_seeds(tmp_path_factory):
    return make_seeds(tmp_path_factory.mktemp("seeds"), "--quick")


@pytest.fixture(scope="module")
def all_seeds(tmp_path_factory):
    return make_seeds(tmp_path_factory.mktemp("seeds"))


@pytest.fixture
def replay(build_dir, tmp_path):
    def run(target, runs, *folders, **keywords):
        # A sanitized program brings its own runtime and, unlike Python, can be checked for leaks.
        dropped = {"LD_PRELOAD", "LSAN_OPTIONS"}
        result = subprocess.run(
            [build_dir / f"tests/fuzz/replay_{target}", str(runs), "1", tmp_path, *folders],
            env={name: value for name, value in os.environ.items() if name not in dropped},
            capture_output=True,
            text=True,
            errors="replace",
            **keywords,
        )
        assert result.returncode == 0, result.stderr
        seed_count = sum(len(list(folder.iterdir())) for folder in folders)
        assert result.stdout == f"{seed_count + runs} cases, 0 findings\n"

    return run


@pytest.mark.parametrize(
    ("target", "seeds", "runs"),
    [
        ("npy", "npy", 5000),
        ("adapter", "adapter", 5000),
        ("options", "options", 1000),
        ("onnx", "onnx", 5000),
        ("ort", "ort", 5000),
        ("session", "onnx", 2000),
        ("graph", "onnx", 5000),
    ],
)
def test_short_run_finds_nothing(replay, few_seeds, target, seeds, runs):
    replay(target, runs, few_seeds / seeds)


@pytest.mark.full
def test_every_operator_has_a_seed(all_seeds):
    tables = (ROOT / "docs/operators.md").read_text().partition("-->")[2]
    missing = set(re.findall(r"^\| (\w+) \| \d", tables, re.MULTILINE))
    assert missing
    for path in (all_seeds / "onnx").iterdir():
        missing -= {node.op_type for node in onnx.load_from_string(path.read_bytes()).graph.node}
    assert not missing


@pytest.mark.full
def test_odd_graphs(replay, all_seeds):
    replay("graph", 100_000, all_seeds / "onnx")


@pytest.mark.full
def test_damaged_models_neither_crash_nor_hang(replay, all_seeds):
    def cap_memory():
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))

    replay("session", 100_000, all_seeds / "onnx", all_seeds / "ort", preexec_fn=cap_memory)
