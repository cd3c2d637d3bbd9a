"""Each program of calls in scenarios/ sees the same from the stand-in as from the real library.

Where the library is built with sanitizers, they also watch the stand-in's runs, for leaks too.
"""

import re
from pathlib import Path

import pytest
from ort_models import write_models
from ort_packages import go_module, real_library, run, sanitizer_flags, stand_in

SOURCES = Path(__file__).with_name("scenarios")
NAMES = re.findall(r"\bX\((\w+)\)", (SOURCES / "scenario.h").read_text())

ITEM = "tensor 1 [ 2 ] 0000803f00000040; "
MISSING_INPUT = {"no input: status 1": "no input: status 2"}

# What the real library prints, and the stand-in in its place. docs/ort-abi.md lists these.
DEPARTURES = {
    "tensors": {
        "copy: status 9": "copy: status 0",
        "copied: tensor 1 [ 1 ] 00000000": "copied: tensor 1 [ 1 ] 0000803f",
    },
    "bad_runs": MISSING_INPUT,
    "bindings": MISSING_INPUT,
    "container_runs": {f"fewer: container 2 ({ITEM * 2})": f"fewer: container 2 ({ITEM})"},
}


@pytest.fixture(scope="module")
def play(build_dir, tmp_path_factory):
    folder = write_models(tmp_path_factory.mktemp("scenarios"))
    options = "-Wall", "-Wextra", "-Werror", *sanitizer_flags(build_dir), "-isystem", go_module()
    run("cc", *options, *SOURCES.glob("*.c"), "-o", folder / "play", "-ldl", "-lpthread")

    def play(library, name, **variables):
        # No machine's GPU is to be found: the real library has no provider for it.
        variables |= {"CUDA_VISIBLE_DEVICES": ""}
        return run(folder / "play", library, name, cwd=folder, **variables).stdout.splitlines()

    return play


@pytest.mark.parametrize("name", NAMES)
def test_scenario(play, build_dir, name):
    real = play(real_library(), name, ASAN_OPTIONS="detect_leaks=0")
    departures = DEPARTURES.get(name, {})
    assert real
    assert departures.keys() <= set(real)
    assert play(stand_in(build_dir), name) == [departures.get(line, line) for line in real]
