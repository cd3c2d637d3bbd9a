"""RunOptions, and the other way to stop a run: a signal."""

import os
import threading
import weakref
from typing import Any, ClassVar

from ferrule import _core
from ferrule._fields import Fields

_LOG_FIELDS = ("log_severity_level", "log_verbosity_level", "logid")

_core.set_main_thread(threading.main_thread().ident or 0)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_core.set_main_thread)


class RunOptions(Fields):
    """Settings of a run. One object may serve many runs at once."""

    log_severity_level: int
    """The least severity that the run logs, from 0 (verbose) to 4; -1 for the session's."""
    log_verbosity_level: int
    """Above 0, verbose messages include every step."""
    logid: str
    """A label for the run's messages, in place of the session's."""
    terminate: bool
    """While true, runs fail at their next operator or loop iteration. Any thread may set it."""
    only_execute_path_to_fetches: bool
    """Has no effect."""

    _DEFAULTS: ClassVar = {
        "log_severity_level": -1,
        "log_verbosity_level": 0,
        "logid": "",
        "terminate": False,
        "only_execute_path_to_fetches": False,
    }

    def __init__(self) -> None:
        super().__init__()
        self._controls: list[weakref.ref[_core.RunControl]] = []
        self._renew_control()

    def __setattr__(self, name: str, value: Any) -> None:
        previous = vars(self).get(name)
        super().__setattr__(name, value)
        if name == "terminate":
            for reference in self._controls:
                if control := reference():
                    control.set_terminate(self.terminate)
        elif name in _LOG_FIELDS:
            try:
                self._renew_control()
            except Exception:
                vars(self)[name] = previous
                raise

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {"_controls": [], "_config": dict(self._config)}
        del state["_control"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._renew_control()

    def add_run_config_entry(self, key: str, value: str) -> None:
        """Keep a configuration entry. None has an effect."""
        self._add_entry(key, value)

    def get_run_config_entry(self, key: str) -> str:
        """Return a configuration entry. Raises RuntimeError if it was never set."""
        return self._get_entry(key)

    def _renew_control(self) -> None:
        """Runs in flight keep the control they began with, which `terminate` still reaches."""
        control = _core.RunControl(tuple(self._field_settings(*_LOG_FIELDS)))
        self._controls = [weakref.ref(control), *(old for old in self._controls if old())]
        control.set_terminate(self.terminate)
        self._control = control


def control_of(run_options: RunOptions) -> _core.RunControl:
    """Return what the extension takes in place of `run_options`."""
    if not isinstance(run_options, RunOptions):
        raise TypeError(f"run_options must be a RunOptions or None, not {run_options!r}")
    return run_options._control
