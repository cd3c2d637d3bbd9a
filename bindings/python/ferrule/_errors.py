"""ONNX Runtime's exceptions. As there, each derives directly from Exception."""


class Fail(Exception):
    """A failure that no other class describes."""


class InvalidArgument(Exception):
    """A feed, an output name or an option does not fit."""


class NoSuchFile(Exception):
    """The model's path does not exist."""


class RuntimeException(Exception):
    """An operator cannot work on the values that reached it."""


class InvalidProtobuf(Exception):
    """The bytes are not an ONNX model."""


class NotImplemented(Exception):
    """The model is valid, but needs something that Ferrule lacks."""


class InvalidGraph(Exception):
    """The model breaks the ONNX specification."""


class EPFail(Exception):
    """An execution provider failed."""


RUNTIME_EXCEPTION = 6

_BY_STATUS: dict[int, tuple[type[Exception], str]] = {
    1: (Fail, "FAIL"),
    2: (InvalidArgument, "INVALID_ARGUMENT"),
    3: (NoSuchFile, "NO_SUCHFILE"),
    RUNTIME_EXCEPTION: (RuntimeException, "RUNTIME_EXCEPTION"),
    7: (InvalidProtobuf, "INVALID_PROTOBUF"),
    9: (NotImplemented, "NOT_IMPLEMENTED"),
    10: (InvalidGraph, "INVALID_GRAPH"),
    11: (EPFail, "EP_FAIL"),
}

for _error_class, _ in _BY_STATUS.values():
    _error_class.__module__ = "ferrule"  # tracebacks show the name that callers can catch


def make_error(status: int, detail: str) -> Exception:
    """Return the exception for an `fr_status`, with its text in ONNX Runtime's format."""
    error_class, name = _BY_STATUS[status]
    return error_class(f"[ONNXRuntimeError] : {status} : {name} : {detail}")
