"""Quantised and float16 models, as people publish and deploy them."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import onnx

from bench import catalogue
from bench.catalogue import Model
from bench.feeds import Feeds
from bench.sources import HubFile

_KNOWN = {model.name: model for model in catalogue.MODELS}

Conversion = Callable[[Model, Path], None]


@dataclass(frozen=True)
class Converted:
    """Another model, after one of onnxruntime's tools."""

    original: Model
    conversion: Conversion

    def __str__(self) -> str:
        return f"converting {self.original.name}"

    def write(self, path: Path) -> None:
        self.conversion(self.original, path)


class _Calibration:
    def __init__(self, model: Model) -> None:
        self._remaining = (case.feeds() for case in model.cases[:1])

    def get_next(self) -> Feeds | None:
        return next(self._remaining, None)


def _to_bytes(form: str, activations: str) -> Conversion:
    """Static quantisation, with signed weights that have a scale for each channel."""

    def convert(model: Model, path: Path) -> None:
        tool = importlib.import_module("onnxruntime.quantization")
        settings = {
            "quant_format": tool.QuantFormat[form],
            "activation_type": tool.QuantType[activations],
        }
        tool.quantize_static(model.fetch(), path, _Calibration(model), per_channel=True, **settings)

    return convert


def _to_float16(model: Model, path: Path) -> None:
    float16 = importlib.import_module("onnxruntime.transformers.float16")
    onnx.save(float16.convert_float_to_float16(onnx.load(model.fetch()), keep_io_types=True), path)


def _converted(name: str, suffix: str, conversion: Conversion) -> Model:
    return Model(f"{name}_{suffix}", Converted(_KNOWN[name], conversion), _KNOWN[name].cases)


MODELS = [
    Model(
        "minilm_int8",
        HubFile(
            "Xenova/all-MiniLM-L6-v2",
            "onnx/model_quantized.onnx",
            "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
        ),
        _KNOWN["minilm"].cases,
    ),
    # The first is the tool's default. onnxruntime is much quicker on the second.
    _converted("resnet50", "qdq", _to_bytes("QDQ", "QInt8")),
    _converted("resnet50", "qdq_unsigned", _to_bytes("QDQ", "QUInt8")),
    _converted("resnet50", "qlinear", _to_bytes("QOperator", "QUInt8")),
    _converted("mobilenetv2", "qdq", _to_bytes("QDQ", "QInt8")),
    _converted("minilm", "float16", _to_float16),
    _converted("resnet50", "float16", _to_float16),
]
