"""The stand-in as the loader and a client first meet it, and what every one of its slots shares."""

import ctypes
import re

import pytest
from ort_packages import LAYER, ROOT, real_library, run, sanitizer_flags, stand_in

import ferrule
from tools import ort_abi_table

NEWEST = 32
INVALID_ARGUMENT, NOT_IMPLEMENTED = 2, 9
NAMES = [name for _, name in ort_abi_table.slots()]
POINTER = ctypes.c_void_p


def function(address, result, count):
    return ctypes.CFUNCTYPE(result, *[POINTER] * count)(address)


class Library:
    def __init__(self, path):
        get_base = ctypes.CDLL(str(path)).OrtGetApiBase
        get_base.restype = ctypes.POINTER(POINTER)
        self.get_api = function(get_base()[0], ctypes.POINTER(POINTER), 1)
        self.version = function(get_base()[1], ctypes.c_char_p, 0)().decode()

    def call(self, name, *arguments, result=POINTER):
        return function(self.get_api(NEWEST)[NAMES.index(name)], result, len(arguments))(*arguments)

    def outcome_of_zeros(self, name):
        """No entry has more than ten parameters, and each ignores any further arguments."""
        status = self.call(name, *[0] * 10)
        code = self.call("GetErrorCode", status, result=ctypes.c_int)
        message = self.call("GetErrorMessage", status, result=ctypes.c_char_p).decode()
        self.call("ReleaseStatus", status)
        return code, message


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
        assert ours.outcome_of_zeros(name) == (
            NOT_IMPLEMENTED,
            f"Ferrule does not implement {name}",
        )
    for name in slots_of(r"ABSENT_OF\([^,]+, "):
        assert not ours.call(name, 0, result=ctypes.c_uint32)


def test_null_arguments_are_refused(ours):
    for name in set(slots_of(r"ENTRY\(")) - {"CreateStatus", "ReleaseAvailableProviders"}:
        code, message = ours.outcome_of_zeros(name)
        assert code == INVALID_ARGUMENT, name
        assert re.fullmatch(r"\w+: \w+ is NULL", message), name


def test_an_entry_with_no_status_survives_null_arguments(ours):
    for name in slots_of(r"ENTRY_OF\(void,\s+"):
        ours.call(name, *[0] * 10, result=None)
    for name in slots_of(r"ENTRY_OF\((?!void)[^,]+,\s+"):
        gives_text = name in ("GetErrorMessage", "GetBuildInfoString")
        assert gives_text or not ours.call(name, *[0] * 10, result=ctypes.c_uint8), name


def test_the_null_argument_is_named(ours):
    status = ours.call("GetTensorMutableData", ours.get_api(NEWEST), None)
    message = ours.call("GetErrorMessage", status, result=ctypes.c_char_p)
    ours.call("ReleaseStatus", status)
    assert message == b"GetTensorMutableData: out is NULL"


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
