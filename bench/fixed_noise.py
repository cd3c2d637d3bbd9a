"""Makes a model that draws random numbers give the same answer in every engine."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from bench import signals
from bench.sources import Source

_TABLE_SIZE = 8191  # A prime, so that the repeats do not line up with any tensor's rows.


@dataclass(frozen=True)
class WithFixedNoise:
    """Replaces RandomNormalLike's results, and the values named in `also`, with stored noise.

    The float values named in `extra_outputs` become outputs of the graph.
    """

    original: Source
    also: tuple[str, ...] = ()
    extra_outputs: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.original}, and fixing its noise"

    def write(self, path: Path) -> None:
        self.original.write(path)
        model = onnx.load(path)
        nodes = [new for node in model.graph.node for new in self._rewrite(node)]
        del model.graph.node[:]
        model.graph.node.extend(nodes)
        constants: dict[str, NDArray[Any]] = {
            "noise/table": signals.generator().standard_normal(_TABLE_SIZE, np.float32),
            "noise/period": np.array(_TABLE_SIZE, np.int64),
            "noise/zero": np.array(0, np.int64),
            "noise/one": np.array(1, np.int64),
        }
        model.graph.initializer.extend(
            numpy_helper.from_array(value, name) for name, value in constants.items()
        )
        model.graph.output.extend(
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
            for name in self.extra_outputs
        )
        onnx.save(model, path)

    def _rewrite(self, node: onnx.NodeProto) -> list[onnx.NodeProto]:
        value = node.output[0]
        if node.op_type == "RandomNormalLike":
            return _noise(value, like=node.input[0])
        if value in self.also:
            node.output[0] = f"{value}/replaced"
            return [node, *_noise(value, like=node.output[0])]
        return [node]


def _noise(value: str, like: str) -> list[onnx.NodeProto]:
    """Nodes that fill `value` with the table, repeated to the shape of `like`."""
    size, shape, position, index, flat = (
        f"{value}/{part}" for part in ("size", "shape", "position", "index", "flat")
    )
    return [
        helper.make_node("Size", [like], [size]),
        helper.make_node("Shape", [like], [shape]),
        helper.make_node("Range", ["noise/zero", size, "noise/one"], [position]),
        helper.make_node("Mod", [position, "noise/period"], [index]),
        helper.make_node("Gather", ["noise/table", index], [flat]),
        helper.make_node("Reshape", [flat, shape], [value]),
    ]
