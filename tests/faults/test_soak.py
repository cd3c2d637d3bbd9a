"""Memory stays flat over 100,000 runs and 1,000 sessions. Node.js has its own such test."""

import subprocess
import sys

import onnx
import pytest
from small_models import lasting

pytestmark = pytest.mark.full

# After the first fifth of a part. That is 7 bytes for each later run, and 650 for each session.
MOST_GROWTH = 512 << 10

# What soak.c does.
IN_PYTHON = """
import mmap, sys, numpy as np, ferrule

def report(part):
    print(part, int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE)

def load():
    options = ferrule.SessionOptions()
    options.intra_op_num_threads = 2
    return ferrule.InferenceSession(sys.argv[1], options)

def run(session, turn):
    x = np.ones((1 + turn * 31 % 97, 64), np.float32)
    total, pieces, labels = session.run(None, {"x": x})
    assert (total, len(pieces), labels[-1]) == (x.size, len(x), str(len(x) - 1))

session = load()
for turn in range(1, 100_001):
    run(session, turn)
    if turn % 10_000 == 0:
        report("runs")
for turn in range(1, 1001):
    run(load(), turn)
    if turn % 100 == 0:
        report("cycles")
"""


@pytest.mark.parametrize("language", ["C", "Python"])
def test_memory_stays_flat(language, build_dir, tmp_path):
    onnx.save(lasting(), tmp_path / "model.onnx")
    program = {"C": [build_dir / "tests/faults/soak"], "Python": [sys.executable, "-c", IN_PYTHON]}
    report = subprocess.check_output([*program[language], tmp_path / "model.onnx"], text=True)
    for part in "runs", "cycles":
        sizes = [int(line.split()[1]) for line in report.splitlines() if line.startswith(part)]
        print(language, part, sizes)
        assert len(sizes) == 10
        assert max(sizes[2:]) - max(sizes[:2]) < MOST_GROWTH
