"""The report of the benchmark of sessions."""

import subprocess
import sys
from pathlib import Path


def test_reports_both_engines_in_both_modes():
    command = [sys.executable, "-m", "bench.sessions", "--rounds", "1"]
    text = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    _, _, *rows = (line.split("|")[1:-1] for line in text.splitlines() if line.startswith("|"))
    assert [row[0].split()[-1] for row in rows] == ["node", "ORT_SEQUENTIAL", "ORT_PARALLEL"]
    assert all(float(figure.strip("x ")) > 0 for row in rows for figure in row[1:])
    assert "The gain from ORT_PARALLEL" in text
