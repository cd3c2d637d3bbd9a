"""The report of the benchmark of tree ensembles."""

import os
import subprocess
import sys
from pathlib import Path


def test_trains_a_model_and_reports_both_thread_counts(tmp_path):
    command = [sys.executable, "-m", "bench.trees", "--models", "xgboost", "--rounds", "1"]
    environment = os.environ | {"FERRULE_CACHE": str(tmp_path)}
    text = subprocess.check_output(
        command, cwd=Path(__file__).parents[2], env=environment, text=True
    )
    rows = [line.split("|")[2:-1] for line in text.splitlines() if line.startswith("| xgboost")]
    assert [len(row) for row in rows] == [6, 6]
    assert all(float(figure.strip("x ")) > 0 for row in rows for figure in row)
    assert "### 2 threads" in text
    assert (tmp_path / "trees" / "xgboost.onnx").exists()
