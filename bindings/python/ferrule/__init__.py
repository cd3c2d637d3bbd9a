"""Ferrule runs ONNX models, through the interface of ONNX Runtime.

import ferrule

session = ferrule.InferenceSession("model.onnx")
outputs = session.run(None, {"input": array})
"""

from ferrule._binding import IOBinding
from ferrule._core import VERSION
from ferrule._description import ModelMetadata, NodeArg
from ferrule._devices import (
    OrtArenaCfg,
    OrtDevice,
    OrtEpDevice,
    OrtHardwareDevice,
    OrtMemoryInfo,
    create_and_register_allocator,
    get_device,
    get_ep_devices,
)
from ferrule._engine import Backend, ONNXEngine
from ferrule._enums import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    OrtAllocatorType,
    OrtExecutionProviderDevicePolicy,
    OrtHardwareDeviceType,
    OrtMemType,
)
from ferrule._environment import (
    disable_telemetry_events,
    enable_telemetry_events,
    get_build_info,
    get_version_string,
    preload_dlls,
    print_debug_info,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_global_thread_pool_sizes,
    set_seed,
)
from ferrule._errors import (
    EPFail,
    Fail,
    InvalidArgument,
    InvalidGraph,
    InvalidProtobuf,
    ModelLoadCanceled,
    NoSuchFile,
    RuntimeException,
)

# Left out of __all__, where a star import would make it hide the built-in constant.
from ferrule._errors import NotImplemented as NotImplemented
from ferrule._metadata import get_onnx_metadata, write_metadata_into_onnx
from ferrule._options import SessionOptions
from ferrule._providers import get_all_providers, get_available_providers
from ferrule._run_options import RunOptions
from ferrule._session import InferenceSession
from ferrule._values import OrtValue

__version__: str = VERSION

__all__ = [
    "Backend",
    "EPFail",
    "ExecutionMode",
    "ExecutionOrder",
    "Fail",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "ModelLoadCanceled",
    "ModelMetadata",
    "NoSuchFile",
    "NodeArg",
    "ONNXEngine",
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtDevice",
    "OrtEpDevice",
    "OrtExecutionProviderDevicePolicy",
    "OrtHardwareDevice",
    "OrtHardwareDeviceType",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtValue",
    "RunOptions",
    "RuntimeException",
    "SessionOptions",
    "create_and_register_allocator",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_ep_devices",
    "get_onnx_metadata",
    "get_version_string",
    "preload_dlls",
    "print_debug_info",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
    "write_metadata_into_onnx",
]

from ferrule import capi as capi
