"""Session options, and their translation into rows of the library's options table."""

import enum
import operator
from typing import Any


class GraphOptimizationLevel(enum.IntEnum):
    """How far a model is rewritten when it is loaded."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


_INTEGER_FIELDS = ("intra_op_num_threads", "log_severity_level")

_OPTION_OF_CONFIG_KEY = {
    "session.model_external_initializers_file_folder_path": "external_data_folder",
}


class SessionOptions:
    """Settings that an InferenceSession reads when it is created."""

    __slots__ = ("_config", "graph_optimization_level", *_INTEGER_FIELDS)

    graph_optimization_level: GraphOptimizationLevel
    intra_op_num_threads: int
    """The threads that work on a run, the caller's included. 0 means one for each usable core."""
    log_severity_level: int
    """The least severity that is logged, from 0 (verbose) to 4 (fatal). -1 means warnings."""

    def __init__(self) -> None:
        self.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
        self.intra_op_num_threads = 0
        self.log_severity_level = -1
        self._config: dict[str, str] = {}

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _INTEGER_FIELDS:
            value = operator.index(value)
        elif name == "graph_optimization_level" and not isinstance(value, GraphOptimizationLevel):
            raise TypeError(f"{name} must be a GraphOptimizationLevel, not {value!r}")
        super().__setattr__(name, value)

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Set a configuration entry. Any key is kept, also one that has no effect."""
        if not isinstance(key, str) or not isinstance(value, str):
            raise TypeError(f"a configuration entry is two strings, not {key!r} and {value!r}")
        self._config[key] = value

    def get_session_config_entry(self, key: str) -> str:
        """Return a configuration entry. Raises RuntimeError if it was never set."""
        if key not in self._config:
            raise RuntimeError(f"SessionOptions does not have configuration with key: {key}")
        return self._config[key]

    def _to_settings(self) -> dict[str, str]:
        settings = {
            "graph_optimization_level": str(self.graph_optimization_level.value),
            "intra_op_num_threads": str(max(self.intra_op_num_threads, 0)),
            "log_severity_level": str(self.log_severity_level),
        }
        for key, option in _OPTION_OF_CONFIG_KEY.items():
            if key in self._config:
                settings[option] = self._config[key]
        return settings
