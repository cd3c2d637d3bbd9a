"""A one-node model, described briefly and built only when it is measured."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

from bench.feeds import Feeds

OPSET = 20


@dataclass(frozen=True)
class Drawn:
    """An operand of uniform random values in [low, high)."""

    shape: tuple[int, ...]
    dtype: DTypeLike = np.float32
    low: float = -2
    high: float = 2
    is_constant: bool = False

    def draw(self, rng: np.random.Generator) -> NDArray[Any]:
        values = np.asarray(rng.uniform(self.low, self.high, self.shape))
        return values > 0 if self.dtype is np.bool_ else values.astype(self.dtype)


Operand = Drawn | NDArray[Any] | None
"""An array is a constant, and None is an omitted input."""


@dataclass(frozen=True)
class Case:
    op: str
    operands: list[Operand]
    attributes: dict[str, Any] = field(default_factory=dict)
    note: str = ""
    """What the name would otherwise not tell."""
    outputs: int = 1
    domain: str = ""

    @property
    def name(self) -> str:
        shapes = [each.shape for each in self.operands if isinstance(each, Drawn)][:2]
        sizes = ["x".join(map(str, shape)) or "scalar" for shape in shapes]
        return " ".join(filter(None, [self.op, ", ".join(sizes), self.note]))

    def build(self) -> tuple[bytes, Feeds]:
        """The model and its feeds."""
        rng = np.random.default_rng(0)
        names = ["" if each is None else f"x{i}" for i, each in enumerate(self.operands)]
        feeds: Feeds = {}
        constants: Feeds = {}
        for name, operand in zip(names, self.operands, strict=True):
            if isinstance(operand, Drawn):
                (constants if operand.is_constant else feeds)[name] = operand.draw(rng)
            elif operand is not None:
                constants[name] = operand
        results = [f"y{i}" for i in range(self.outputs)]
        graph = helper.make_graph(
            [helper.make_node(self.op, names, results, domain=self.domain, **self.attributes)],
            self.name,
            [
                helper.make_tensor_value_info(
                    name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
                )
                for name, array in feeds.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in results],
            [numpy_helper.from_array(array, name) for name, array in constants.items()],
        )
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        return model.SerializeToString(), feeds
