"""The names of ONNX Runtime's extension module: the package's own, and every exception class."""

from ferrule import *  # noqa: F403
from ferrule._errors import EngineError as EngineError
from ferrule._errors import ModelLoaded as ModelLoaded
from ferrule._errors import ModelRequiresCompilation as ModelRequiresCompilation
from ferrule._errors import NoModel as NoModel
from ferrule._errors import NotFound as NotFound
from ferrule._errors import NotImplemented as NotImplemented
from ferrule._values import OrtValueVector as OrtValueVector
