"""Element types, from ONNX's spelling ("tensor(float)") to NumPy's and PyTorch's."""

from typing import Any

import numpy as np

from ferrule import InferenceSession, NodeArg

# NumPy and PyTorch spell these as ONNX does, and the rest as each other.
_ALIKE = (
    *("bool", "float16", "bfloat16", "complex64", "complex128"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (4, 8, 16, 32, 64)),
)
_NAMES = {
    "tensor(float)": "float32",
    "tensor(double)": "float64",
    **{f"tensor({name})": name for name in _ALIKE},
    **{f"tensor(float8{x})": f"float8_{x}" for x in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")},
}


class TypeHelper:
    """Each method raises ValueError for a name or a type that it cannot find."""

    @staticmethod
    def get_input_type(ort_session: InferenceSession, name: str) -> str:
        return _type_of(ort_session.get_inputs(), name)

    @staticmethod
    def get_output_type(ort_session: InferenceSession, name: str) -> str:
        return _type_of(ort_session.get_outputs(), name)

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        """Return a scalar type such as `numpy.float32`, from ml_dtypes if NumPy lacks it."""
        import ml_dtypes  # noqa: F401 (teaches NumPy its names)

        return np.dtype(_name_of(ort_type)).type

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        import torch

        if not hasattr(torch, name := _name_of(ort_type)):
            raise ValueError(f"PyTorch {torch.__version__} has no type for {ort_type}")
        return getattr(torch, name)


def _name_of(ort_type: str) -> str:
    if ort_type not in _NAMES:
        raise ValueError(f"expected a numeric tensor's type, as in 'tensor(float)': {ort_type!r}")
    return _NAMES[ort_type]


def _type_of(args: list[NodeArg], name: str) -> str:
    types = {arg.name: arg.type for arg in args}
    if name not in types:
        raise ValueError(f"expected one of {list(types)}, found {name!r}")
    return types[name]
