"""onnx's backend interface."""

from ferrule.backend import *  # noqa: F403
