"""What SessionOptions and RunOptions share: typed fields and configuration entries."""

import enum
import operator
from collections.abc import Mapping
from typing import Any, ClassVar


class Fields:
    """An object whose public attributes are those in `_DEFAULTS`, each of its default's type."""

    _DEFAULTS: ClassVar[Mapping[str, object]]

    def __init__(self) -> None:
        vars(self).update(self._DEFAULTS)
        self._config: dict[str, str] = {}

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._DEFAULTS:
            value = _checked(name, value, type(self._DEFAULTS[name]))
        elif not name.startswith("_") and Fields in type(self).__bases__:  # subclasses may add some
            raise AttributeError(
                f"{type(self).__name__} has no field '{name}'; "
                f"its fields are: {', '.join(self._DEFAULTS)}"
            )
        super().__setattr__(name, value)

    def _add_entry(self, key: str, value: str) -> None:
        if not isinstance(key, str) or not isinstance(value, str):
            raise TypeError(f"a configuration entry is two strings, not {key!r} and {value!r}")
        if not key:
            raise RuntimeError("Config key is empty")
        self._config[key] = value

    def _get_entry(self, key: str) -> str:
        if key not in self._config:
            raise RuntimeError(f"{type(self).__name__} does not have configuration with key: {key}")
        return self._config[key]

    def _field_settings(self, *names: str) -> list[tuple[str, str]]:
        """Return fields as the rows of the same names in the library's options table."""
        values = {name: getattr(self, name) for name in names}
        return [
            (name, value if isinstance(value, str) else str(int(value)))
            for name, value in values.items()
        ]


def _checked(name: str, value: Any, kind: type) -> Any:
    if kind is bool and hasattr(value, "__bool__"):
        return bool(value)
    if kind is int and hasattr(value, "__index__"):
        return operator.index(value)
    if kind is str and isinstance(value, bytes):
        return value.decode()
    if isinstance(value, kind):
        return value
    members = f" ({', '.join(kind.__members__)})" if issubclass(kind, enum.Enum) else ""
    raise TypeError(f"{name} must be of type {kind.__name__}{members}, not {value!r}")
