"""Installs Ferrule in each supported way, and runs a model from outside the checkout."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

import ferrule

ROOT = Path(__file__).resolve().parents[2]
DIGITS = ROOT / "examples" / "digits"


def run(*command, cwd=None, **variables):
    environment = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "MAKEFLAGS")}
    result = subprocess.run(
        command, cwd=cwd, env=environment | variables, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


# ---- The C library ----


@pytest.fixture(scope="module")
def prefix(build_dir, tmp_path_factory):
    """An installation that has been moved since."""
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", build_dir, "--strip", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def libdir(prefix):
    return next(prefix.rglob("libferrule.so")).parent


@pytest.fixture(scope="module")
def check_classifier(build_dir):
    """Checks that a build of the digits example prints what the one in the tree does."""
    files = DIGITS / "digits.onnx", DIGITS / "samples.txt"
    expected = run(build_dir / "classify_digits", *files)

    def check(program, is_shared, **variables):
        assert run(program, *files, **variables) == expected
        assert ("libferrule" in run("readelf", "--dynamic", program)) == is_shared

    return check


def test_a_cmake_project_links_to_either_library(prefix, tmp_path, check_classifier):
    consumer = Path(__file__).with_name("consumer")
    settings = f"-DCMAKE_PREFIX_PATH={prefix}", f"-DSOURCE={DIGITS / 'classify.c'}"
    run("cmake", "-S", consumer, "-B", tmp_path, *settings)
    run("cmake", "--build", tmp_path)
    check_classifier(tmp_path / "with_ferrule", is_shared=True)
    check_classifier(tmp_path / "with_static", is_shared=False)


@pytest.mark.parametrize("is_shared", [True, False], ids=["shared", "static"])
def test_pkg_config_gives_working_flags(libdir, tmp_path, check_classifier, is_shared):
    query = ["pkg-config", "--cflags", "--libs", *([] if is_shared else ["--static"]), "ferrule"]
    flags = shlex.split(run(*query, PKG_CONFIG_PATH=str(libdir / "pkgconfig")))
    if not is_shared:
        flags[flags.index("-lferrule")] = "-l:libferrule.a"
    run("cc", DIGITS / "classify.c", "-o", tmp_path / "classify", *flags)
    check_classifier(tmp_path / "classify", is_shared, LD_LIBRARY_PATH=str(libdir))


def test_the_header_is_valid_cpp(prefix):
    run("c++", "-fsyntax-only", "-Wall", "-Wpedantic", "-Werror", prefix / "include/ferrule.h")


def exports_of(library):
    return set(run("nm", "--dynamic", "--defined-only", "--just-symbols", library).split())


def test_the_library_exports_its_header_and_no_more(prefix, libdir):
    header = (prefix / "include/ferrule.h").read_text()
    declared = set(re.findall(r"^FR_API [^(]*\b(fr_\w+)\(", header, re.MULTILINE))
    assert exports_of(libdir / "libferrule.so") == declared


def test_the_stand_in_for_onnxruntime_has_a_folder_of_its_own(prefix, libdir):
    folders = {path.parent for path in prefix.rglob("libonnxruntime*")}
    assert folders == {libdir / "ferrule-onnxruntime"}
    assert "OrtGetApiBase" in exports_of(libdir / "ferrule-onnxruntime/libonnxruntime.so")


@pytest.mark.parametrize("name", ["libferrule.so", "ferrule-onnxruntime/libonnxruntime.so.1"])
def test_a_stripped_library_is_at_most_3_mb(libdir, name):
    assert (libdir / name).stat().st_size <= 3_000_000


def test_the_command_is_installed(prefix):
    assert ferrule.__version__ in run(prefix / "bin/ferrule", "--version")


# ---- The Python package ----

PIP = "-m", "pip", "--quiet", "--disable-pip-version-check"
OFFLINE = "--no-index", "--no-build-isolation"

CLASSIFY = """
import sys, numpy as np, ferrule
assert ferrule.__file__.startswith(sys.prefix)
session = ferrule.InferenceSession("digits.onnx")
(port,) = session.get_inputs()
label, *ink = np.loadtxt("samples.txt", np.float32)[0]
image = np.reshape(ink, [1, *port.shape[1:]])
np.save("image.npy", image)
assert session.run(None, {port.name: image})[0].argmax() == label
print(int(label))
"""


@pytest.fixture
def venv(tmp_path):
    """The bin folder of a new environment, which borrows pip, NumPy and the like from this one."""
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    (site_packages,) = (tmp_path / "venv/lib").glob("*/site-packages")
    (site_packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return tmp_path / "venv/bin"


def check_package_and_command(venv, folder):
    for name in "digits.onnx", "samples.txt":
        shutil.copy(DIGITS / name, folder)
    label = int(run(venv / "python", "-c", CLASSIFY, cwd=folder))
    report = run(venv / "ferrule", "run", "digits.onnx", "image.npy", "--json", cwd=folder)
    assert json.loads(report)["outputs"][0]["argmax"] == label


def test_a_wheel_installs(venv, tmp_path):
    run(sys.executable, *PIP, "wheel", *OFFLINE, "--no-deps", "--wheel-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob(f"ferrule-{ferrule.__version__}-cp311-abi3-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
        extension = archive.extract("ferrule/_core.abi3.so", tmp_path / "unpacked")
    assert {"ferrule/py.typed", "ferrule/_core.pyi"} <= names
    assert all(re.match(r"ferrule/|ferrule-.*\.(dist-info|data/scripts)/", name) for name in names)
    assert exports_of(extension) == {"PyInit__core"}
    assert ".symtab" not in run("readelf", "--sections", extension)

    run(venv / "python", *PIP, "install", *OFFLINE, wheel)
    check_package_and_command(venv, tmp_path)


@pytest.mark.full
def test_pip_installs_from_git(venv, tmp_path):
    # A repository of the files as they are now, committed or not.
    repository = tmp_path / "repository.git"
    run("git", "init", "--bare", repository)
    git = "git", f"--git-dir={repository}", f"--work-tree={ROOT}"
    run(*git, "add", "--all", cwd=ROOT)
    author = "-c", "user.name=Test", "-c", "user.email=test@example.invalid"
    run(*git, *author, "commit", "--no-gpg-sign", "--message=Snapshot", cwd=ROOT)

    # Unoptimised, for speed: the wheel's test covers the release build.
    source = f"git+{repository.as_uri()}"
    run(venv / "python", *PIP, "install", *OFFLINE, source, SKBUILD_CMAKE_BUILD_TYPE="None")
    check_package_and_command(venv, tmp_path)
