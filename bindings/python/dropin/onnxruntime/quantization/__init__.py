"""The settings of quantisation, which clients name when imported. Quantising itself is absent."""

from enum import Enum
from typing import Self

from onnxruntime._absent import absent_function
from onnxruntime.quantization.calibrate import (
    CalibraterBase,
    CalibrationDataReader,
    CalibrationMethod,
    create_calibrator,
)
from onnxruntime.quantization.qdq_quantizer import QDQQuantizer

__all__ = [
    "CalibraterBase",
    "CalibrationDataReader",
    "CalibrationMethod",
    "QDQQuantizer",
    "QuantFormat",
    "QuantType",
    "QuantizationMode",
    "create_calibrator",
    "quant_pre_process",
    "quantize",
    "quantize_dynamic",
    "quantize_static",
]


class _Setting(Enum):
    """Configuration files hold these by name."""

    def __str__(self) -> str:
        return self.name

    @classmethod
    def from_string(cls, name: str) -> Self:
        if name not in cls.__members__:
            raise ValueError(f"a {cls.__name__} is one of {list(cls.__members__)}, not {name!r}")
        return cls[name]


class QuantizationMode(_Setting):
    IntegerOps = 0
    QLinearOps = 1


class QuantFormat(_Setting):
    QOperator = 0
    QDQ = 1


class QuantType(_Setting):
    QInt8 = 0
    QUInt8 = 1
    QFLOAT8E4M3FN = 2
    QInt16 = 3
    QUInt16 = 4
    QInt4 = 5
    QUInt4 = 6


quant_pre_process = absent_function("quant_pre_process")
quantize = absent_function("quantize")
quantize_dynamic = absent_function("quantize_dynamic")
quantize_static = absent_function("quantize_static")
