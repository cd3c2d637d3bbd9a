"""Ferrule behind onnx's backend interface. Importing this module needs the onnx package.

import ferrule.backend

outputs = ferrule.backend.prepare(model).run([array])
"""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx.backend.base import Backend, BackendRep, namedtupledict

from ferrule import InferenceSession, SessionOptions

__all__ = [
    "FerruleBackend",
    "FerruleBackendRep",
    "is_compatible",
    "prepare",
    "run",
    "run_model",
    "run_node",
    "supports_device",
]

_Model: TypeAlias = onnx.ModelProto | str | bytes | os.PathLike[str] | InferenceSession


class FerruleBackendRep(BackendRep):
    """A prepared model."""

    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._input_names = [arg.name for arg in session.get_inputs()]
        self._outputs = namedtupledict("Outputs", [arg.name for arg in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Run on a list of inputs in the model's order, a dict by name, or one array.

        The result can be indexed by position and by output name.
        """
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) > len(self._input_names):
                raise ValueError(
                    f"The model has {len(self._input_names)} inputs, not {len(values)}"
                )
            inputs = dict(zip(self._input_names, values, strict=False))
        feed = {
            name: np.asarray(value) if isinstance(value, np.generic) else value
            for name, value in inputs.items()
        }
        return self._outputs(*self._session.run(None, feed))


class FerruleBackend(Backend):
    """onnx's Backend. Keyword arguments that name a field of SessionOptions set that field."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """Return whether models can run on a device such as "CPU" or "CUDA:1"."""
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: _Model, device: str = "CPU", **kwargs: Any) -> bool:
        """Return whether the device is supported. No model is ruled out before it is loaded."""
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: _Model, device: str = "CPU", **kwargs: Any) -> FerruleBackendRep:
        """Load a ModelProto, a path or bytes, to be run many times."""
        if not cls.supports_device(device):
            raise RuntimeError(f"The device must be 'CPU', not {device!r}")
        if isinstance(model, InferenceSession):
            return FerruleBackendRep(model)
        options = SessionOptions()
        for name, value in kwargs.items():
            if hasattr(options, name):
                setattr(options, name, value)
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
        return FerruleBackendRep(InferenceSession(source, options))

    @classmethod
    def run_model(
        cls, model: _Model, inputs: Any, device: str = "CPU", **kwargs: Any
    ) -> tuple[Any, ...]:
        """Load a model and run it once."""
        return cls.prepare(model, device, **kwargs).run(inputs)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Run one node on a list of arrays, at the newest opset or at `opset_version`."""
        names = [name for name in node.input if name]
        feed = {name: np.asarray(value) for name, value in zip(names, inputs, strict=True)}
        graph = onnx.helper.make_graph(
            [node],
            node.op_type,
            [_describe_array(name, array) for name, array in feed.items()],
            [onnx.ValueInfoProto(name=name) for name in node.output if name],
        )
        version = kwargs.get("opset_version") or _newest_opset(node.domain)
        opsets = [onnx.helper.make_opsetid(node.domain, version)]
        model = onnx.helper.make_model(graph, opset_imports=opsets)
        return cls.run_model(model, feed, device, **kwargs)


def _describe_array(name: str, array: np.ndarray[Any, Any]) -> onnx.ValueInfoProto:
    element_type = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    return onnx.helper.make_tensor_value_info(name, element_type, array.shape)


def _newest_opset(domain: str) -> int:
    schemas = onnx.defs.get_all_schemas()
    return max((schema.since_version for schema in schemas if schema.domain == domain), default=1)


is_compatible = FerruleBackend.is_compatible
prepare = FerruleBackend.prepare
run = run_model = FerruleBackend.run_model
run_node = FerruleBackend.run_node
supports_device = FerruleBackend.supports_device
