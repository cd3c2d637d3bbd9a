"""These tests run in Python for Windows, under Wine; see `make check-windows`."""

import os
import sys
from pathlib import Path

import pytest

# Where conda keeps PCRE2, libpng and libjpeg-turbo.
os.add_dll_directory(Path(sys.prefix, "Library", "bin"))


@pytest.fixture
def folder(tmp_path):
    """Its name fits no ANSI code page."""
    path = tmp_path / "données 模型 🔢"
    path.mkdir()
    return path


def pytest_sessionfinish(session):
    """A test skips for want of an optional library, and here all are installed."""
    if session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
