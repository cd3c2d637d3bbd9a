"""Tensors that lie on a GPU, where NumPy cannot reach them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ferrule import _core
from ferrule._dtypes import NUMPY_DTYPES, code_of, dense
from ferrule._errors import LIBRARY_ERRORS
from ferrule._nvidia import why_unavailable


class DeviceTensor:
    """The part of an array's interface that OrtValue needs. A failure is a RuntimeError."""

    def __init__(self, value: _core.Value) -> None:
        self.value = value
        self.device, code, self.shape, self.address = _core.describe_tensor(value)
        self.dtype: np.dtype[Any] = NUMPY_DTYPES[code]
        self.size = math.prod(self.shape)
        self.nbytes = self.size * self.dtype.itemsize

    @staticmethod
    def make(
        device: str, dtype: np.dtype[Any], shape: tuple[int, ...], address: int | None = None
    ) -> "DeviceTensor":
        """Allocate a tensor that is not initialised, or cover the memory at an address."""
        if reason := why_unavailable(device.partition(":")[0]):
            raise RuntimeError(f"Can't use memory on the device '{device}': {reason}")
        with _as_runtime_error():
            value = _core.make_device_tensor(device, code_of(dtype) or 0, shape, address)
        return DeviceTensor(value)

    def numpy(self) -> NDArray[Any]:
        """Return a copy on the host."""
        array = np.empty(self.shape, self.dtype)
        copy_tensor(array, self)
        return array


Tensor = NDArray[Any] | DeviceTensor


def copy_tensor(target: Tensor, source: Tensor) -> None:
    """Overwrite a dense tensor with as many elements of its type, wherever each lies."""
    if isinstance(source, np.ndarray):
        if isinstance(target, np.ndarray):
            target[...] = source.reshape(target.shape)
            return
        source = dense(source, target.dtype)
    if isinstance(target, np.ndarray) and not target.flags.writeable:
        raise ValueError("assignment destination is read-only")
    with _as_runtime_error():
        _core.copy_tensor(_value_of(target), _value_of(source))


def device_name_of(contents: object) -> str:
    """Return the library's name for where a value lies."""
    return contents.device if isinstance(contents, DeviceTensor) else "cpu"


def _value_of(tensor: Tensor) -> _core.Value:
    if isinstance(tensor, DeviceTensor):
        return tensor.value
    return _core.make_tensor(code_of(tensor.dtype) or 0, tensor)


@contextmanager
def _as_runtime_error() -> Iterator[None]:
    try:
        yield
    except LIBRARY_ERRORS as error:
        raise RuntimeError(str(error)) from None
