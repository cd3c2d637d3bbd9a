"""The stand-in as the loader and a client first meet it, and what every one of its slots shares."""

import ctypes
import re

import pytest
from ort_library import NAMES, NEWEST, Library
from ort_packages import LAYER, ROOT, real_library, run, sanitizer_flags, stand_in

import ferrule
from tools import ort_abi_table

INVALID_ARGUMENT, NOT_IMPLEMENTED = 2, 9
ZEROS = [0] * 10  # no entry has more parameters, and each ignores any further arguments


@pytest.fixture(scope="module")
def ours(build_dir):
    return Library(stand_in(build_dir))


def slots_of(kind):
    names = re.findall(rf"^{kind}(\w+)", (LAYER / "entries.inc").read_text(), re.MULTILINE)
    assert names
    return names


def test_it_has_the_versions_of_the_real_library(ours, capfd):
    real = Library(real_library())
    assert ours.version == real.version == f"1.{NEWEST}.0"
    for version in 0, 1, 17, NEWEST, NEWEST + 1, 2**32 - 1:
        assert bool(ours.get_api(version)) == bool(real.get_api(version)) == (0 < version <= NEWEST)
    assert f"[{NEWEST + 1}] is not available: Ferrule" in capfd.readouterr().err
    assert ferrule.__version__ in ours.call("GetBuildInfoString", result=ctypes.c_char_p).decode()


def test_no_slot_is_null(ours):
    assert len(NAMES) == len(set(NAMES)) == 429
    assert all(ours.get_api(NEWEST)[: len(NAMES)])


def test_an_absent_entry_says_so_by_name(ours):
    for name in slots_of(r"ABSENT\("):
        assert ours.outcome(name, *ZEROS) == (
            NOT_IMPLEMENTED,
            f"Ferrule does not implement {name}",
        )
    for name in slots_of(r"ABSENT_OF\([^,]+, "):
        assert not ours.call(name, 0, result=ctypes.c_uint32)


def test_null_arguments_are_refused(ours):
    for name in set(slots_of(r"ENTRY\(")) - {"CreateStatus", "ReleaseAvailableProviders"}:
        code, message = ours.outcome(name, *ZEROS)
        assert code == INVALID_ARGUMENT, name
        assert re.fullmatch(r"\w+: \w+ is NULL", message), name


def test_an_entry_with_no_status_survives_null_arguments(ours):
    for name in slots_of(r"ENTRY_OF\(void,\s+"):
        ours.call(name, *ZEROS, result=None)
    for name in slots_of(r"ENTRY_OF\((?!void)[^,]+,\s+"):
        gives_text = name in ("GetErrorMessage", "GetBuildInfoString")
        assert gives_text or not ours.call(name, *ZEROS, result=ctypes.c_uint8), name


def test_the_null_argument_is_named(ours):
    _, message = ours.outcome("GetTensorMutableData", b"not looked at", None)
    assert message == "GetTensorMutableData: out is NULL"


def test_it_exports_only_onnxruntimes_names(build_dir):
    symbols = run("nm", "--dynamic", "--defined-only", stand_in(build_dir)).stdout
    assert set(re.findall(r" T (\S+)", symbols)) == {
        "OrtGetApiBase",
        "OrtSessionOptionsAppendExecutionProvider_CPU",
        "OrtSessionOptionsAppendExecutionProvider_CUDA",
    }


PROGRAM = """
#include <stdio.h>
const struct { void *get_api; const char *(*get_version)(void); } *OrtGetApiBase(void);
int main(void) { puts(OrtGetApiBase()->get_version()); }
"""


@pytest.mark.parametrize("release", ["real", "1.20.1", "1.24.4"])
def test_a_program_linked_against_a_release_loads_it_in_silence(build_dir, tmp_path, release):
    library = real_library()
    if release != "real":
        library = tmp_path / "libonnxruntime.so"
        (tmp_path / "release.c").write_text("void OrtGetApiBase(void) {}")
        (tmp_path / "release.map").write_text(f"VERS_{release} {{ global: OrtGetApiBase; }};")
        naming = "-Wl,-soname=libonnxruntime.so.1,--version-script=release.map"
        run("cc", "-shared", "-fPIC", naming, "release.c", "-o", library, cwd=tmp_path)
    (tmp_path / "main.c").write_text(PROGRAM)
    run("cc", *sanitizer_flags(build_dir), "main.c", library, "-o", "program", cwd=tmp_path)
    assert "OrtGetApiBase@VERS_1." in run("nm", "--dynamic", tmp_path / "program").stdout
    result = run(tmp_path / "program", LD_LIBRARY_PATH=stand_in(build_dir).parent)
    assert (result.stdout, result.stderr) == (f"1.{NEWEST}.0\n", "")


def test_the_page_lists_what_is_not_implemented():
    page = (ROOT / "docs/ort-abi.md").read_text()
    assert page.split("-->\n")[1] == ort_abi_table.lists(), "run `make ort-abi-table`"
