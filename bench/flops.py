"""The arithmetic in a model's convolutions, matrix products and recurrent layers.

Shapes come from the profile of an unoptimised onnxruntime run. So they are the real ones, only
the branch that an If takes is counted, and the count owes nothing to the engine that it judges.
"""

import importlib
import json
import tempfile
from collections.abc import Callable, Sequence
from math import prod
from pathlib import Path

from bench import engines
from bench.feeds import Feeds

Shapes = Sequence[Sequence[int]]

# From a node's input shapes and output shapes, by the operator's textbook definition.
_MULTIPLY_ADDS: dict[str, Callable[[Shapes, Shapes], int]] = {
    "Conv": lambda ins, outs: prod(outs[0]) * prod(ins[1][1:]),
    "ConvTranspose": lambda ins, _: prod(ins[0]) * prod(ins[1][1:]),
    "MatMul": lambda ins, outs: prod(outs[0]) * ins[0][-1],
    "MatMulInteger": lambda ins, outs: prod(outs[0]) * ins[0][-1],
    "QLinearConv": lambda ins, outs: prod(outs[0]) * prod(ins[3][1:]),
    "Gemm": lambda ins, outs: prod(ins[0]) * outs[0][1],
    "LSTM": lambda ins, _: prod(ins[0][:2]) * (prod(ins[1]) + prod(ins[2])),
    "GRU": lambda ins, _: prod(ins[0][:2]) * (prod(ins[1]) + prod(ins[2])),
}


def count(model: Path, feeds: Feeds) -> int:
    """Floating-point operations in one run, a multiply-add being two."""
    onnxruntime = importlib.import_module("onnxruntime")
    with tempfile.TemporaryDirectory() as scratch:
        options = engines.session_options(onnxruntime, threads=1, optimise=False)
        options.enable_profiling = True
        options.profile_file_prefix = str(Path(scratch, "profile"))
        # The profile leaves out the shapes of prepacked weights.
        options.add_session_config_entry("session.disable_prepacking", "1")
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        session.run(None, feeds)
        events = json.loads(Path(session.end_profiling()).read_text())

    nodes = (event["args"] for event in events if event["name"].endswith("_kernel_time"))
    return 2 * sum(
        rule(_shapes(node["input_type_shape"]), _shapes(node["output_type_shape"]))
        for node in nodes
        if (rule := _MULTIPLY_ADDS.get(node["op_name"]))
    )


def _shapes(tensors: list[dict[str, list[int]]]) -> Shapes:
    """The profile writes each tensor as {element type: shape}."""
    return [shape for tensor in tensors for shape in tensor.values()]
