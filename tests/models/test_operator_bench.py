"""The one-operator benchmark's rows and its report."""

import subprocess
import sys
from pathlib import Path

from bench.operators.cases import CASES


def run_bench(*arguments):
    command = [sys.executable, "-m", "bench.operators", *arguments]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


def test_rows_have_distinct_names():
    assert len({case.name for case in CASES}) == len(CASES)


def test_reports_the_chosen_rows_at_each_thread_count():
    result = run_bench("--filter", "^(abs|neg) ", "--rounds", "1")
    assert result.returncode == 0, result.stderr
    heading, _, *rows = (line for line in result.stdout.splitlines() if line.startswith("|"))
    assert "ratio, 1" in heading
    assert "ratio, 2" in heading
    assert [row.split()[1] for row in rows] == ["Abs", "Neg", "geometric"]


def test_a_filter_that_matches_nothing_is_an_error():
    result = run_bench("--filter", "no such operator")
    assert result.returncode == 1
    assert "no row's name matches" in result.stderr
