"""These tests import `bench` and `examples`, which live in the repository and are not installed."""

import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[2]))


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "full: too heavy for every run; part of `make check-full`")
