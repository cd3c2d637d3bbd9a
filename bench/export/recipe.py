# mypy: disable-error-code="import-not-found, misc"
"""A network with its ONNX interface, and its export by either of PyTorch's exporters."""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import onnx
import torch

# Each is the first at which its exporter writes LayerNormalization as one operator.
TORCHSCRIPT_OPSET = 17
DYNAMO_OPSET = 18

Axes = Mapping[int, str]
"""The names of a tensor's dynamic axes, by position."""


@dataclass(frozen=True)
class Input:
    """A graph input. Dynamic axes need sizes above 1 in `example`, or exporters fix them."""

    name: str
    example: torch.Tensor
    axes: Axes


class _Positional(torch.nn.Module):
    """Gives a network the flat tensors-in, tensors-out signature that both exporters accept."""

    def __init__(self, model: torch.nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model = model
        self.call = call

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.call(self.model, *inputs)


def export(
    exporter: str,
    model: torch.nn.Module,
    call: Callable[..., Any],
    inputs: Sequence[Input],
    outputs: Mapping[str, Axes],
) -> onnx.ModelProto:
    """Exports `call(model, *inputs)` with the "torchscript" or the "dynamo" exporter."""
    module = _Positional(model, call).eval()
    examples = tuple(item.example for item in inputs)
    names = {"input_names": [item.name for item in inputs], "output_names": list(outputs)}

    if exporter == "dynamo":
        program = torch.onnx.export(
            module,
            examples,
            dynamo=True,
            opset_version=DYNAMO_OPSET,
            dynamic_shapes=(tuple(dict(item.axes) for item in inputs),),
            verbose=False,
            **names,
        )
        proto: onnx.ModelProto = program.model_proto
        return proto

    buffer = io.BytesIO()
    torch.onnx.export(
        module,
        examples,
        buffer,
        dynamo=False,
        opset_version=TORCHSCRIPT_OPSET,
        dynamic_axes={**{item.name: item.axes for item in inputs}, **outputs},
        **names,
    )
    return onnx.load_model_from_string(buffer.getvalue())


def token_inputs(length_axis: str = "length") -> list[Input]:
    """`input_ids` and an `attention_mask` with padding, so that no mask is optimised away."""
    axes = {0: "batch", 1: length_axis}
    mask = torch.ones(2, 16, dtype=torch.int64)
    mask[1, 12:] = 0
    return [
        Input("input_ids", torch.randint(1000, 2000, (2, 16)), axes),
        Input("attention_mask", mask, axes),
    ]
