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


class ModelLoadCanceled(Exception):
    """The options' load cancellation flag was set."""


class NoModel(Exception):
    """Never raised; for programs that catch it."""


class EngineError(Exception):
    """Never raised; for programs that catch it."""


class ModelLoaded(Exception):
    """Never raised; for programs that catch it."""


class ModelRequiresCompilation(Exception):
    """Never raised; for programs that catch it."""


class NotFound(Exception):
    """Never raised; for programs that catch it."""


_BY_STATUS: dict[int, tuple[type[Exception], str]] = {
    1: (Fail, "FAIL"),
    2: (InvalidArgument, "INVALID_ARGUMENT"),
    3: (NoSuchFile, "NO_SUCHFILE"),
    6: (RuntimeException, "RUNTIME_EXCEPTION"),
    7: (InvalidProtobuf, "INVALID_PROTOBUF"),
    9: (NotImplemented, "NOT_IMPLEMENTED"),
    10: (InvalidGraph, "INVALID_GRAPH"),
    11: (EPFail, "EP_FAIL"),
    12: (ModelLoadCanceled, "MODEL_LOAD_CANCELED"),
}
_STATUS_OF = {error_class: status for status, (error_class, _) in _BY_STATUS.items()}

LIBRARY_ERRORS = tuple(_STATUS_OF)

for _error_class in LIBRARY_ERRORS:
    _error_class.__module__ = "ferrule"  # tracebacks show the name that callers can catch


def make_error(status: int, detail: str) -> Exception:
    """Return the exception for an `fr_status`, with its text in ONNX Runtime's format."""
    status = status if status in _BY_STATUS else 1  # a custom operator may give any
    error_class, name = _BY_STATUS[status]
    return error_class(f"[ONNXRuntimeError] : {status} : {name} : {detail}")


def error_of(error_class: type[Exception], detail: str) -> Exception:
    """Return an exception that reads like one of the library's."""
    return make_error(_STATUS_OF[error_class], detail)


def printable(text: str) -> str:
    """Spells out control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
