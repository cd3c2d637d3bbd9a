"""ONNX's element types beside NumPy's. ml_dtypes is imported when a narrow type first comes out."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

STRING = 8
BFLOAT16 = 16

_NUMPY_NAMES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    STRING: "object",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
    14: "complex64",
    15: "complex128",
}
_ML_DTYPES_NAMES = {
    BFLOAT16: "bfloat16",
    17: "float8_e4m3fn",
    18: "float8_e4m3fnuz",
    19: "float8_e5m2",
    20: "float8_e5m2fnuz",
    21: "uint4",
    22: "int4",
    23: "float4_e2m1fn",
    24: "float8_e8m0fnu",
    25: "uint2",
    26: "int2",
}
_CODES = {name: code for code, name in (_NUMPY_NAMES | _ML_DTYPES_NAMES).items()}

_RESPELT = {
    "float32": "float",
    "float64": "double",
    "object": "string",
    "float4_e2m1fn": "float4e2m1",
    "float8_e8m0fnu": "float8e8m0",
}
ONNX_NAMES = {code: _RESPELT.get(name, name.replace("_", "")) for name, code in _CODES.items()}

SUB_BYTE_MASKS = {21: 0x0F, 22: 0x0F, 23: 0x0F, 25: 0x03, 26: 0x03}
"""The bits that hold an element, for the types that do not fill their byte."""


class _NumpyDtypes(dict[int, np.dtype[Any]]):
    def __missing__(self, code: int) -> np.dtype[Any]:
        import ml_dtypes

        self[code] = np.dtype(getattr(ml_dtypes, _ML_DTYPES_NAMES[code]))
        return self[code]


NUMPY_DTYPES = _NumpyDtypes({code: np.dtype(name) for code, name in _NUMPY_NAMES.items()})


@functools.lru_cache  # NumPy takes microseconds to give the name of a type
def code_of(dtype: np.dtype[Any]) -> int | None:
    """Return ONNX's number for a NumPy type, or None if ONNX has no such type."""
    return STRING if dtype.kind in "OSUT" else _CODES.get(dtype.name)


def dense(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return the array if the library can read it as `dtype` where it lies, or else a copy."""
    array = np.asarray(array, dtype, order="C")
    return array if array.flags.aligned else array.copy()
