"""The extension module. Kinds and element types are the numbers of ferrule.h."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias, final

from numpy.typing import NDArray

# name, type, shape, kind, dtype, key_dtype, is_optional
_Port: TypeAlias = tuple[str, str, list[int | str | None], int, int, int, bool]

VERSION: str

@final
class Value:
    """A library value, and the owner of the memory that it refers to."""

@final
class Session:
    def __new__(cls, path_or_bytes: str | bytes, options: dict[str, str], /) -> Session:
        """Load a model with settings from the library's options table."""

    def run(
        self,
        output_names: Iterable[str] | None,
        feed: Mapping[str, object],
        convert: Callable[[str, object], Value],
        /,
    ) -> list[Any]:
        """Run the model. `convert` gets each feed that cannot be read where it lies."""

    def ports(self) -> list[list[_Port]]:
        """Return the inputs, the outputs and the overridable initializers."""

    def metadata(self) -> tuple[str, str, str, str, str, int, list[tuple[str, str]]]:
        """Return the fields of a ModelMetadata, in order."""

    def providers(self) -> list[str]:
        """Return the short names of the providers in use."""

def providers() -> list[str]:
    """Return the short names of the providers in this build, best first."""

def make_tensor(dtype: int, array: NDArray[Any], /) -> Value:
    """Wrap a dense, aligned array whose items have the size of `dtype`."""

def make_string_tensor(shape: tuple[int, ...], items: tuple[str | bytes, ...], /) -> Value: ...
def make_sequence(dtype: int, items: tuple[Value, ...], /) -> Value: ...
def make_map(keys: Value, values: Value, /) -> Value: ...
