"""Running other Pythons, which see the build under test only where a test says so."""

import os
import subprocess
from pathlib import Path

import ferrule

ROOT = Path(__file__).resolve().parents[2]
DROP_INS = ROOT / "bindings/python/dropin", ROOT / "bindings/python/dropin/gpu"
BUILD = Path(ferrule.__file__).parents[1]


def run(*command, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(command, env=environment | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def pip(python, *arguments):
    """pip does not load Ferrule, so a sanitizer would only slow it."""
    return run(python, "-m", "pip", "--disable-pip-version-check", *arguments, LD_PRELOAD="")


def make_venv(base_python, folder):
    """The Python of a new environment, which borrows the packages of another, and has Ferrule."""
    run(base_python, "-m", "venv", "--without-pip", folder)
    borrowed = run(base_python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))")
    (site_packages,) = folder.glob("lib/*/site-packages")
    (site_packages / "borrowed.pth").write_text(f"{BUILD}\n{borrowed}")
    return folder / "bin/python"
