"""docs/options.md says what the library's tables say."""

import json
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "options.md").read_text()


def test_the_table_is_current(build_dir):
    table = subprocess.check_output([build_dir / "option_table"], text=True)
    assert PAGE.partition("-->\n")[2] == table, "run `make option-table`"


def test_the_config_keys_are_those_that_act():
    key = r"((?:session|optimization)\.[\w.]+)"
    source = (ROOT / "src" / "session" / "options.c").read_text()
    assert set(re.findall(f"`{key}`", PAGE)) == set(re.findall(f'"{key}"', source))


@pytest.mark.usefixtures("subtractor")
def test_each_level_lists_the_passes_that_it_adds(run_ferrule):
    listed = set()
    table = PAGE.partition("| Level |")[2].partition("\n\n")[0]
    levels = re.split(r"\n\| `(\w+)` \(\d\)", table)[1:]
    assert levels[::2] == ["basic", "extended", "layout"]
    for level, rows in zip(levels[::2], levels[1::2], strict=True):
        listed |= set(re.findall(r"\| `(\w+)`", rows))
        words = "m.onnx", "out.onnx", "--json", "--graph-optimization-level", level
        report = json.loads(run_ferrule("optimize", *words).stdout)
        assert listed == {each["name"] for each in report["passes"]}
