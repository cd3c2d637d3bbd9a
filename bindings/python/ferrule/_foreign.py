"""Arrays over memory that others own, reached by its address or through DLPack."""

import math
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ferrule import _core
from ferrule._dtypes import BFLOAT16, NUMPY_DTYPES, code_of

DLPACK_CPU = (1, 0)
_DL_UINT, _DL_BFLOAT = 1, 4


def array_at(
    address: int, dtype: np.dtype[Any], shape: tuple[int, ...], owner: object = None
) -> NDArray[Any]:
    """Return a writable array at an address. It keeps `owner` alive."""
    size_bytes = math.prod(shape) * dtype.itemsize
    if size_bytes == 0:
        return np.empty(shape, dtype)
    if address <= 0:
        raise RuntimeError(f"{address} is not the address of {size_bytes} bytes")
    interface = {"version": 3, "data": (address, False), "shape": (size_bytes,), "typestr": "|u1"}
    memory = np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))
    return memory.view(dtype).reshape(shape)


def to_dlpack(array: NDArray[Any], options: Mapping[str, Any]) -> Any:
    """Return a capsule over the array. `options` are the keywords of `__dlpack__`."""
    if code_of(array.dtype) != BFLOAT16:
        return array.__dlpack__(**options)
    capsule = array.view(np.uint16).__dlpack__(**options)
    _core.relabel_dlpack(capsule, _DL_UINT, _DL_BFLOAT)
    return capsule


def from_dlpack(data: Any) -> NDArray[Any]:
    """Return an array over a capsule, or over an object that makes one."""
    producer = _Producer(data)
    array = np.from_dlpack(producer)
    if not array.flags.c_contiguous:
        raise RuntimeError("an OrtValue can only share the memory of a contiguous tensor")
    dtype = NUMPY_DTYPES[BFLOAT16] if producer.is_bfloat16 else array.dtype
    if producer.is_versioned:
        return array.view(dtype)
    # An old capsule cannot say whether it is writable. NumPy assumes not; ONNX Runtime, that it is.
    return array_at(array.ctypes.data, dtype, array.shape, owner=array)


class _Producer:
    """Offers NumPy a capsule in a type that it knows."""

    def __init__(self, data: Any) -> None:
        self._data = data
        self.is_bfloat16 = self.is_versioned = False

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._data
        if hasattr(capsule, "__dlpack__"):
            capsule = capsule.__dlpack__(**options)
        elif type(capsule).__name__ != "PyCapsule":
            raise TypeError(f"expected a DLPack tensor or capsule, found {type(capsule).__name__}")
        self.is_versioned = "dltensor_versioned" in repr(capsule)
        self.is_bfloat16 = _core.relabel_dlpack(capsule, _DL_BFLOAT, _DL_UINT)
        return capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CPU
