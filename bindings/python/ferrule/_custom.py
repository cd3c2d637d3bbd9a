"""Libraries of custom operators."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ferrule import _core


class CustomOpsLibrary:
    """A library that has registered its operators. Unpickling loads it again from its path."""

    def __init__(self, path: str | os.PathLike[str], config: Mapping[str, str]) -> None:
        name = os.fspath(path)
        # A bare name is for the system's loader to look up.
        self._path = str(Path(name).absolute()) if os.sep in name else name
        self._config = dict(config)
        self.core = _core.load_custom_ops(os.fsencode(self._path), tuple(config.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return CustomOpsLibrary, (self._path, self._config)
