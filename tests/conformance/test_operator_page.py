"""docs/operators.md says what the registry and the list of known failures say."""

import subprocess
from pathlib import Path

from test_backend_suite import CASES, KNOWN_FAILURES

PAGE = (Path(__file__).parents[2] / "docs" / "operators.md").read_text()


def test_tables_are_current(build_dir):
    tables = subprocess.run(
        [build_dir / "operator_table"], capture_output=True, text=True, check=True
    ).stdout
    assert PAGE.partition("-->\n")[2] == tables, "run `make operator-table`"


def test_count_of_passing_cases_is_current():
    assert f"{len(CASES) - len(KNOWN_FAILURES):,} of the {len(CASES):,} cases" in PAGE
