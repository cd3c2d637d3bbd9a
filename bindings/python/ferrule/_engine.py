"""ONNXEngine: a session that is called like a function, with DocsaidKit's interface."""

import os
from collections.abc import Iterator, Mapping
from enum import Enum
from numbers import Integral
from types import MappingProxyType
from typing import Any, Self

from ferrule._description import NodeArg
from ferrule._enums import GraphOptimizationLevel
from ferrule._errors import printable
from ferrule._metadata import parse_object
from ferrule._options import SessionOptions
from ferrule._providers import ProviderRequest
from ferrule._session import InferenceSession

_DEFAULT_SESSION_OPTIONS = {
    "graph_optimization_level": GraphOptimizationLevel.ORT_ENABLE_ALL,
    "log_severity_level": 2,
}
_NOTHING: Mapping[str, Any] = MappingProxyType({})
_LONGEST_LINE = 200  # Metadata may hold a whole vocabulary.
_DEEPEST_OUTLINE = 6


class Backend(Enum):
    """The kind of device that an engine asks for."""

    cpu = 0
    cuda = 1

    @classmethod
    def obj_to_enum(cls, obj: object) -> Self:
        """Return the member that `obj` is, names or numbers, or raise ValueError."""
        for member in cls:
            if isinstance(obj, cls | str | Integral) and obj in (member, member.name, member.value):
                return member
        choices = ", ".join(f"{member.name!r} ({member.value})" for member in cls)
        raise ValueError(f"a backend is one of {choices}, not {obj!r}")


class ONNXEngine:
    """A model that takes its inputs as keyword arguments and returns its outputs in a dict.

    Attributes:
        sess: The InferenceSession.
        model_path: The path as a str, or the bytes.
        device_id: `gpu_id`, or 0 for the CPU backend.
        input_infos, output_infos: A dict with "shape" and "dtype", by name.
        metadata: The model's custom metadata.
        providers, provider_options: The execution providers in use, and their options.
    """

    def __init__(
        self,
        model_path: str | bytes | os.PathLike[str],
        gpu_id: int = 0,
        backend: Backend | str | int = Backend.cpu,
        session_option: Mapping[str, Any] = _NOTHING,
        provider_option: Mapping[str, Any] = _NOTHING,
    ) -> None:
        """Load a model.

        Args:
            model_path: The path of an ONNX or ORT file, or its contents.
            gpu_id: The device for `Backend.cuda`.
            backend: A Backend, its name or its number. Without CUDA, `cuda` warns and uses the CPU.
            session_option: Values for the fields of SessionOptions.
            provider_option: Options of the CUDA provider.
        """
        provider: ProviderRequest = "CPUExecutionProvider"
        self.device_id = 0
        if Backend.obj_to_enum(backend) is Backend.cuda:
            self.device_id = gpu_id
            defaults = {"device_id": gpu_id, "cudnn_conv_use_max_workspace": "1"}
            provider = "CUDAExecutionProvider", {**defaults, **provider_option}

        options = SessionOptions()
        for name, value in {**_DEFAULT_SESSION_OPTIONS, **session_option}.items():
            setattr(options, name, value)

        is_path_object = isinstance(model_path, os.PathLike)
        self.model_path = os.fsdecode(model_path) if is_path_object else model_path
        self.sess = InferenceSession(self.model_path, options, [provider])
        self.input_infos = _describe(self.sess.get_inputs())
        self.output_infos = _describe(self.sess.get_outputs())
        self.metadata = self.sess.get_modelmeta().custom_metadata_map
        self.providers = self.sess.get_providers()
        self.provider_options = self.sess.get_provider_options()

    def __call__(self, /, **inputs: Any) -> dict[str, Any]:
        """Run the model, and return every output by name."""
        names = list(self.output_infos)
        return dict(zip(names, self.sess.run(names, inputs), strict=True))

    def __repr__(self) -> str:
        """Summarise the model. Its text is never evaluated, and cannot control a terminal."""
        path = self.model_path
        source = f"{len(path)} bytes" if isinstance(path, bytes) else path
        sections = {
            "Inputs": _spell_ports(self.input_infos),
            "Outputs": _spell_ports(self.output_infos),
            "Metadata": {key: parse_object(text) or text for key, text in self.metadata.items()},
            "Providers": self.provider_options,
        }
        lines = _outline({title: items for title, items in sections.items() if items}, depth=1)
        return "\n".join([printable(f"ONNXEngine: {source}"), *lines])


def _describe(args: list[NodeArg]) -> dict[str, dict[str, Any]]:
    return {arg.name: {"shape": arg.shape, "dtype": arg.type} for arg in args}


def _spell_ports(infos: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    return {name: f"{info['dtype']} {info['shape']}" for name, info in infos.items()}


def _outline(items: Mapping[str, Any], depth: int) -> Iterator[str]:
    for key, value in items.items():
        if not isinstance(value, Mapping):
            yield _line(depth, f"{key}: {value}")
        elif depth == _DEEPEST_OUTLINE:
            yield _line(depth, f"{key}: {{...}}")
        else:
            yield _line(depth, f"{key}:" if value else key)
            yield from _outline(value, depth + 1)


def _line(depth: int, text: str) -> str:
    if (excess := len(text) - _LONGEST_LINE) > 0:
        text = f"{text[:_LONGEST_LINE]}... ({excess} more characters)"
    return "  " * depth + printable(text)
