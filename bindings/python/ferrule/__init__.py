"""Ferrule runs ONNX models, through the interface of ONNX Runtime.

import ferrule

session = ferrule.InferenceSession("model.onnx")
outputs = session.run(None, {"input": array})
"""

from ferrule._core import VERSION
from ferrule._description import ModelMetadata, NodeArg
from ferrule._errors import (
    EPFail,
    Fail,
    InvalidArgument,
    InvalidGraph,
    InvalidProtobuf,
    NoSuchFile,
    RuntimeException,
)

# Left out of __all__, where a star import would make it hide the built-in constant.
from ferrule._errors import NotImplemented as NotImplemented
from ferrule._options import GraphOptimizationLevel, SessionOptions
from ferrule._providers import get_available_providers
from ferrule._session import InferenceSession

__version__: str = VERSION

__all__ = [
    "EPFail",
    "Fail",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "ModelMetadata",
    "NoSuchFile",
    "NodeArg",
    "RuntimeException",
    "SessionOptions",
    "get_available_providers",
]
