"""The extension module. Kinds and element types are the numbers of ferrule.h."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias, final

from numpy.typing import NDArray

# name, type, shape, kind, dtype, key_dtype, is_optional
_Port: TypeAlias = tuple[str, str, list[int | str | None], int, int, int, bool]

# Rows of the library's options table, in the order in which they are set
Settings: TypeAlias = tuple[tuple[str, str], ...]

VERSION: str
INSTRUCTION_SET: str

@final
class Value:
    """A library value, and the owner of the memory that it refers to."""

@final
class RunControl:
    def __new__(cls, settings: Settings, /) -> RunControl:
        """Make options for any number of runs."""

    def set_terminate(self, terminate: bool, /) -> None: ...

@final
class Session:
    def __new__(
        cls,
        path_or_bytes: str | bytes,
        settings: Settings,
        initializers: tuple[tuple[str, Value], ...],
        external_files: tuple[tuple[str, Value], ...],
        custom_ops: tuple[object, ...],
        config: Settings,
        /,
    ) -> Session:
        """Load a model with settings from the library's options table."""

    def run(
        self,
        output_names: Iterable[str] | None,
        feed: Mapping[str, object],
        convert: Callable[[str, object], Value | None],
        control: RunControl | None,
        devices: tuple[str, ...] = ...,
        target_feeds: tuple[int, ...] = ...,
        /,
    ) -> list[Any]:
        """Run the model. `convert` gets each feed that cannot be read where it lies.

        `devices` has a name for each output. One that is on a device comes as a Value.
        `target_feeds` goes with it, and has for each output -1, or the position of a feed to write
        it into; such an output comes as None.
        """

    def end_profiling(self) -> str: ...
    def profile_start_ns(self) -> int: ...
    def ports(self) -> list[list[_Port]]:
        """Return the inputs, the outputs and the overridable initializers."""

    def metadata(self) -> tuple[str, str, str, str, str, int, list[tuple[str, str]]]:
        """Return the fields of a ModelMetadata, in order."""

    def providers(self) -> list[str]:
        """Return the short names of the providers in use."""

def providers() -> list[str]:
    """Return the short names of the providers that the library knows, best first."""

def why_unavailable(provider: str, /) -> str | None:
    """Return why a provider cannot start here, or None if it can."""

def set_log_severity(severity: int, /) -> None: ...
def set_log_verbosity(verbosity: int, /) -> None: ...
def set_main_thread(ident: int = ..., /) -> None:
    """Name the thread whose runs look for signals; by default the caller's."""

def relabel_dlpack(capsule: object, old_code: int, new_code: int, /) -> bool:
    """Change a capsule's DLDataTypeCode, and return True, if it is `old_code`."""

def make_tensor(dtype: int, array: NDArray[Any], /) -> Value:
    """Wrap a dense, aligned array whose items have the size of `dtype`."""

def make_string_tensor(shape: tuple[int, ...], items: tuple[str | bytes, ...], /) -> Value: ...
def make_sequence(dtype: int, items: tuple[Value, ...], /) -> Value: ...
def make_map(keys: Value, values: Value, /) -> Value: ...
def make_device_tensor(
    device: str, dtype: int, shape: tuple[int, ...], address: int | None, /
) -> Value:
    """Allocate a tensor, or wrap an address."""

def describe_tensor(tensor: Value, /) -> tuple[str, int, tuple[int, ...], int]:
    """Return the device, element type, shape and address."""

def copy_tensor(target: Value, source: Value, /) -> None: ...
def synchronize_device(device: str, /) -> None: ...
def describe_file(path: bytes, /) -> tuple[str, str, str, str, str, int, list[tuple[str, str]]]:
    """Return what `Session.metadata` would, without preparing the model."""

def load_custom_ops(path: bytes, config: Settings, /) -> object:
    """Load a library of custom operators, and return what it registered, for `Session`."""

def copy_with_property(
    path: bytes, out_path: bytes, key: str, value: str, keep_others: bool, /
) -> None: ...
