"""OrtValue: ONNX Runtime's handle on a value, here a thin cover over what `run` takes and gives."""

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ferrule import _foreign
from ferrule._devices import OrtDevice, OrtMemoryInfo, library_name
from ferrule._dtypes import NUMPY_DTYPES, ONNX_NAMES, STRING, SUB_BYTE_MASKS, code_of, dense
from ferrule._resident import DeviceTensor, Tensor, copy_tensor, device_name_of

ElementType: TypeAlias = int | DTypeLike
"""One of ONNX's numbers, or a NumPy type."""


class OrtValue:
    """A tensor, sequence, map or empty optional. A tensor of numbers may lie on a GPU."""

    def __init__(self, ortvalue: "OrtValue", numpy_obj: object = None) -> None:
        """Make another handle on a value. The static methods make new values."""
        if not isinstance(ortvalue, OrtValue):
            raise ValueError(f"expected an OrtValue, found {type(ortvalue).__name__}")
        self._contents: Any = ortvalue._contents
        self._declared_type: str = ortvalue._declared_type

    @staticmethod
    def ortvalue_from_numpy(
        numpy_obj: NDArray[Any],
        /,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> "OrtValue":
        """Share the memory of an array; one that is not dense, aligned and native is copied.

        On another device than the CPU, the value is always a copy.
        """
        device = library_name(OrtDevice.make(device_type, device_id))
        if not isinstance(numpy_obj, np.ndarray):
            raise RuntimeError(f"expected a NumPy array, found {type(numpy_obj).__name__}")
        return wrap(_placed(dense(numpy_obj, _numpy_dtype(numpy_obj.dtype)), device))

    @staticmethod
    def ortvalue_from_numpy_with_onnx_type(
        data: NDArray[Any], /, onnx_element_type: int
    ) -> "OrtValue":
        """Read the bits of an array as another type of the same size, such as bfloat16.

        Plain bytes that stand for a 4- or 2-bit type hold packed elements, which are copied out.
        """
        array, dtype = OrtValue.ortvalue_from_numpy(data).numpy(), _numeric(onnx_element_type)
        if array.itemsize != dtype.itemsize or array.dtype.hasobject:
            raise RuntimeError(f"an array of {array.dtype} cannot be read as {dtype}")
        if onnx_element_type in SUB_BYTE_MASKS and array.dtype != dtype:
            array = _unpack(array, SUB_BYTE_MASKS[onnx_element_type])
        return wrap(array.view(dtype))

    @staticmethod
    def ortvalue_from_shape_and_type(
        shape: Sequence[int],
        element_type: ElementType,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: OrtMemoryInfo | None = None,
    ) -> "OrtValue":
        """Allocate a tensor of zeros."""
        if memory_info:
            device_type, device_id = memory_info.name.lower(), memory_info.device_id
        device = library_name(OrtDevice.make(device_type, device_id))
        return wrap(_placed(np.zeros(_checked_shape(shape), _numeric(element_type)), device))

    @staticmethod
    def from_dlpack(data: Any, /, is_bool_tensor: bool = False) -> "OrtValue":
        """Share the memory of a dense tensor that has `__dlpack__`, or of a DLPack capsule."""
        if isinstance(data, OrtValue):
            return OrtValue(data)
        array = _foreign.from_dlpack(data)
        return wrap(array.view(np.bool_) if is_bool_tensor else array)

    def numpy(self) -> Any:
        """Return the tensor as an array over the same memory; a list for a sequence.

        A tensor on a GPU is copied.
        """
        if isinstance(self._contents, DeviceTensor):
            return self._contents.numpy()
        return self._contents.view() if self.is_tensor() else self._contents

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        tensor = self._tensor()
        host = tensor.numpy() if isinstance(tensor, DeviceTensor) else tensor
        array = host.astype(dtype or host.dtype, copy=bool(copy))
        if copy is False and array is not self._contents:
            raise ValueError(f"a {self.data_type()} cannot become {array.dtype} without a copy")
        return array

    def __dlpack__(self, **options: Any) -> Any:
        tensor = self._tensor()
        if isinstance(tensor, DeviceTensor):
            raise BufferError("a tensor on a GPU is shared through __cuda_array_interface__")
        return _foreign.to_dlpack(tensor, options)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        tensor = self._contents
        if not isinstance(tensor, DeviceTensor):
            raise AttributeError("the value is not on a GPU")
        data = (tensor.address if tensor.size else 0, False)
        return {"version": 3, "data": data, "shape": tensor.shape, "typestr": tensor.dtype.str}

    def __dlpack_device__(self) -> tuple[int, int]:
        return _foreign.DLPACK_CPU

    def to_dlpack(self) -> Any:
        """Return a DLPack capsule over the tensor's memory."""
        return self.__dlpack__()

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        """Overwrite the tensor with as many elements of the same type, keeping its address."""
        target = self._tensor()
        source = data._tensor() if isinstance(data, OrtValue) else np.asarray(data)
        if source.size != target.size or code_of(source.dtype) != code_of(target.dtype):
            raise RuntimeError(
                f"expected {target.size} elements of {target.dtype}, "
                f"found {source.size} of {source.dtype}"
            )
        copy_tensor(target, source)

    def shape(self) -> list[int]:
        """Return the tensor's shape."""
        return list(self._tensor().shape)

    def data_type(self) -> str:
        """Return the type as ONNX spells it, such as `tensor(float)`."""
        if self.is_tensor():
            return f"tensor({ONNX_NAMES[self.element_type()]})"
        return self._declared_type

    def element_type(self) -> int:
        """Return ONNX's number for the element type of a tensor, or of a sequence's tensors."""
        if self.is_tensor_sequence():
            name = self._declared_type.rpartition("(")[2].rstrip(")")
            return next(code for code, each in ONNX_NAMES.items() if each == name)
        return code_of(self._tensor().dtype) or 0

    def data_ptr(self) -> int:
        """Return the address of the tensor's first element."""
        tensor = self._tensor()
        return tensor.address if isinstance(tensor, DeviceTensor) else tensor.ctypes.data

    def tensor_size_in_bytes(self) -> int:
        """Return the size of the memory at `data_ptr`."""
        return self._tensor().nbytes

    def device_name(self) -> str:
        """Return "cpu" or "cuda"."""
        return device_name_of(self._contents).partition(":")[0]

    def has_value(self) -> bool:
        """Return False for an empty optional, and for a bound output before its run."""
        return self._contents is not None

    def is_tensor(self) -> bool:
        """Return whether the value is a tensor."""
        return isinstance(self._contents, np.ndarray | DeviceTensor)

    def is_tensor_sequence(self) -> bool:
        """Return whether the value is a sequence of tensors."""
        return isinstance(self._contents, list) and "map(" not in self._declared_type

    def is_sparse_tensor(self) -> bool:
        """Return False: values are dense."""
        return False

    def _get_c_value(self) -> "OrtValue":
        return self

    _ortvalue = property(_get_c_value)

    def _tensor(self) -> Tensor:
        if not isinstance(self._contents, np.ndarray | DeviceTensor):
            found = self._declared_type if self.has_value() else "no value"
            raise RuntimeError(f"expected a tensor, but the OrtValue holds {found}")
        return self._contents


class OrtValueVector(list[OrtValue]):
    """The list of values that `run_with_ortvaluevector` reads and fills."""

    def push_back(self, value: Any) -> None:
        """Append an OrtValue, or what `OrtValue.from_dlpack` takes."""
        self.append(OrtValue.from_dlpack(value))

    def reserve(self, capacity: int) -> None:
        """Has no effect."""

    def element_type_at(self, index: int) -> int:
        """Return ONNX's number for the element type of an item."""
        return self[index].element_type()

    def dlpack_at(self, index: int) -> Any:
        """Return a DLPack capsule over an item."""
        return self[index].to_dlpack()


def wrap(contents: object, declared_type: str = "") -> OrtValue:
    """Cover a tensor, list, dict or None. All but a tensor need their declared type."""
    value = object.__new__(OrtValue)
    value._contents = contents.view() if isinstance(contents, np.ndarray) else contents
    is_optional = declared_type.startswith("optional(")
    value._declared_type = declared_type[len("optional(") : -1] if is_optional else declared_type
    return value


def wrap_address(
    device: OrtDevice, address: int, element_type: ElementType, shape: Sequence[int]
) -> OrtValue:
    """Cover the caller's memory, which the caller keeps alive."""
    place, dtype, dims = library_name(device), _numeric(element_type), _checked_shape(shape)
    if code_of(dtype) in SUB_BYTE_MASKS:
        raise RuntimeError(f"{dtype} cannot be bound by address: bind an OrtValue")
    if place != "cpu":
        return wrap(DeviceTensor.make(place, dtype, dims, operator.index(address)))
    return wrap(_foreign.array_at(operator.index(address), dtype, dims))


def require_ortvalue(value: object, what: str) -> OrtValue:
    """Return `value`, or raise TypeError."""
    if not isinstance(value, OrtValue):
        raise TypeError(f"{what} must be an OrtValue, not {type(value).__name__}")
    return value


def _placed(array: NDArray[Any], device: str) -> Tensor:
    if device == "cpu":
        return array
    tensor = DeviceTensor.make(device, array.dtype, array.shape)
    copy_tensor(tensor, array)
    return tensor


def _numpy_dtype(element_type: ElementType) -> np.dtype[Any]:
    code = element_type if isinstance(element_type, int) else code_of(np.dtype(element_type))
    if code is None or code not in ONNX_NAMES:
        raise RuntimeError(f"ONNX has no element type {element_type}")
    return NUMPY_DTYPES[code]


def _numeric(element_type: ElementType) -> np.dtype[Any]:
    dtype = _numpy_dtype(element_type)
    if dtype == NUMPY_DTYPES[STRING]:
        raise RuntimeError("a tensor of strings can only be made from an array of strings")
    return dtype


def _checked_shape(shape: Sequence[int]) -> tuple[int, ...]:
    dims = tuple(map(operator.index, shape))
    if any(size < 0 for size in dims):
        raise RuntimeError(f"a tensor's sizes cannot be negative: {list(dims)}")
    return dims


def _unpack(packed: NDArray[Any], mask: int) -> NDArray[np.uint8]:
    shifts = np.arange(0, 8, mask.bit_length(), dtype=np.uint8)
    elements = packed.view(np.uint8).reshape(-1, 1) >> shifts & np.uint8(mask)
    return elements.ravel()[: packed.size].reshape(packed.shape)
