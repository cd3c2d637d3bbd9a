"""Stand-ins for ONNX Runtime's model-rewriting tools, which clients import even just to run."""

from collections.abc import Callable
from typing import Any, NoReturn


def refuse(name: str) -> NoReturn:
    raise NotImplementedError(
        f"{name} is one of ONNX Runtime's tools for rewriting models, which Ferrule does not have. "
        "Use it in an environment with the real onnxruntime; Ferrule runs the models it writes."
    )


def absent_function(name: str) -> Callable[..., NoReturn]:
    return lambda *args, **kwargs: refuse(name)


class AbsentClass:
    """Can be named in annotations and derived from, but has no instances."""

    def __new__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        refuse(cls.__name__)
