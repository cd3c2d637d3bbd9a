"""The folder outside the repository that holds downloaded and exported files."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent


class UnavailableError(Exception):
    """Something could not be downloaded or installed on this machine."""


def root() -> Path:
    return Path(os.environ.get("FERRULE_CACHE") or "~/.cache/ferrule").expanduser().resolve()


@contextmanager
def publishing(target: Path) -> Iterator[Path]:
    """Yields a path to write, which becomes `target` only if the block completes.

    The path is alone in a scratch folder, which the block may use for other files too.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as scratch:
        draft = Path(scratch, target.name)
        yield draft
        draft.replace(target)


def progress(message: str) -> None:
    """Reports a step on stderr, which leaves stdout to results."""
    print(message, file=sys.stderr, flush=True)
