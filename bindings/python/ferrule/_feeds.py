"""Converts the feeds that the extension cannot read where they lie.

As in ONNX Runtime, a list takes the type that the model declares, and an array keeps its own.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ferrule import _core
from ferrule._description import Port
from ferrule._dtypes import NUMPY_DTYPES, STRING, SUB_BYTE_MASKS, code_of, dense
from ferrule._resident import DeviceTensor
from ferrule._values import OrtValue

_TENSOR, _SEQUENCE, _MAP = 1, 2, 3


def convert_feed(ports: Mapping[str, Port], name: str, value: object) -> _core.Value | None:
    """Return `value` as the library's value for the input `name`."""
    port = ports.get(name)
    if port is None:
        # The library refuses the name whatever the value is, and lists the right names.
        return from_array(np.empty(0))
    if isinstance(value, OrtValue):
        value = value._contents
    if isinstance(value, DeviceTensor):
        return value.value
    try:
        return None if value is None else _convert(port, value)
    except (TypeError, ValueError, OverflowError) as error:
        raise RuntimeError(f"Input '{name}' is a {port.type}: {error}") from None


def _convert(port: Port, value: object) -> _core.Value:
    if isinstance(value, np.ndarray):
        return from_array(value)
    if port.kind == _MAP:
        # ONNX Runtime also takes a map as a list that holds one dict.
        return _to_map(port, value[0] if isinstance(value, list) and len(value) == 1 else value)
    if port.kind == _SEQUENCE:
        return _to_sequence(port, value)
    return from_array(_to_array(port, value))


def _to_array(port: Port, value: object) -> NDArray[Any]:
    if isinstance(value, np.ndarray):
        return value
    if not isinstance(value, list):
        raise TypeError(f"expected a NumPy array or a list, found {type(value).__name__}")
    array = np.array(value, dtype=NUMPY_DTYPES[port.dtype] if port.dtype else None)
    if port.dtype == STRING and any(isinstance(item, list) for item in array.flat):
        raise ValueError("the nested lists differ in length")
    return array


def _to_sequence(port: Port, value: object) -> _core.Value:
    if not isinstance(value, list):
        raise TypeError(f"expected a list, found {type(value).__name__}")
    if port.key_dtype:
        return _core.make_sequence(port.dtype, tuple(_to_map(port, item) for item in value))
    arrays = [_to_array(port, item) for item in value]
    dtype = _element_type(arrays[0]) if arrays else port.dtype
    return _core.make_sequence(dtype, tuple(map(from_array, arrays)))


def _to_map(port: Port, value: object) -> _core.Value:
    if not isinstance(value, Mapping):
        raise TypeError(f"expected a dict, found {type(value).__name__}")
    keys = np.array(list(value), dtype=NUMPY_DTYPES[port.key_dtype])
    return _core.make_map(from_array(keys), from_array(_to_array(port, list(value.values()))))


def _element_type(array: NDArray[Any]) -> int:
    dtype = code_of(array.dtype)
    if dtype is None:
        raise TypeError(f"ONNX has no element type for NumPy's {array.dtype}")
    return dtype


def from_array(array: NDArray[Any]) -> _core.Value:
    """Return the library's view of an array, or of a dense copy of it."""
    dtype = _element_type(array)
    if dtype == STRING:
        items = array.ravel().tolist()
        is_plain = set(map(type, items)) <= {str, bytes}
        return _core.make_string_tensor(
            array.shape, tuple(items if is_plain else map(_encode, items))
        )
    array = dense(array, NUMPY_DTYPES[dtype])
    mask = SUB_BYTE_MASKS.get(dtype)
    if mask is not None and array.view(np.uint8).max(initial=0) > mask:
        array = np.asarray(array.view(np.uint8) & mask)  # ml_dtypes allows stray high bits
    return _core.make_tensor(dtype, array)


def _encode(item: object) -> bytes:
    return item if isinstance(item, bytes) else str(item).encode()
