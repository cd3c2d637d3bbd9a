"""What a model says about itself."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class NodeArg:
    """An input or output of a model."""

    name: str
    type: str
    """As ONNX spells it, such as `tensor(float)` or `seq(map(int64,tensor(float)))`."""
    _dims: tuple[int | str | None, ...]

    @property
    def shape(self) -> list[int | str | None]:
        """A size, a name or None for each axis. Empty for an unknown rank and for containers."""
        return list(self._dims)

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape})"


@dataclass(frozen=True, slots=True)
class ModelMetadata:
    """The descriptive fields of a model file."""

    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    """2**63 - 1 if the model has none."""
    custom_metadata_map: dict[str, str]


class Port(NamedTuple):
    """An `fr_port`."""

    name: str
    type: str
    shape: list[int | str | None]
    kind: int
    dtype: int
    key_dtype: int
    is_optional: bool

    def to_node_arg(self) -> NodeArg:
        return NodeArg(self.name, self.type, tuple(self.shape))
