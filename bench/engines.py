"""The engines under test, behind one interface. Each is imported only when asked for."""

import importlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from bench.feeds import Feeds

Outputs = list[NDArray[Any]]
Run = Callable[[Feeds], Outputs]
Open = Callable[[Path, int], Run]
"""Opens a model file for a number of threads."""

SUBJECT = "ferrule"
REFERENCE = "onnxruntime"
FAST = "ferrule-fast"
"""The subject with `precision=fast`."""
PEERS = (REFERENCE, "openvino")
NAMES = (SUBJECT, FAST, *PEERS)

# Reporting home would take time from the measurement. onnxruntime reads this when it starts.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def package_of(name: str) -> str:
    return SUBJECT if name == FAST else name


def load(name: str) -> Open:
    """Imports an engine, so that what follows can be timed without the import."""
    return _load_openvino() if name == "openvino" else _load_session_api(name)


def session_options(engine: Any, threads: int, *, optimise: bool = True) -> Any:
    """Options for the `ferrule` or the `onnxruntime` module, whose interfaces are the same."""
    levels = engine.GraphOptimizationLevel
    options = engine.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimise else levels.ORT_DISABLE_ALL
    options.log_severity_level = 3  # Errors only.
    return options


def open_session(engine: Any, path: Path, options: Any) -> Run:
    session = engine.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    return lambda feeds: session.run(None, feeds)


def _load_session_api(name: str) -> Open:
    engine = importlib.import_module(package_of(name))

    def open_model(path: Path, threads: int) -> Run:
        options = session_options(engine, threads)
        if name == FAST:
            options.add_session_config_entry("ferrule.precision", "fast")
        return open_session(engine, path, options)

    return open_model


def _load_openvino() -> Open:
    # OpenVINO reports its own import unless it finds its telemetry package missing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    core = importlib.import_module("openvino").Core()
    # The other engines' kernels arrive with the import; this loads OpenVINO's.
    core.get_versions("CPU")

    def open_model(path: Path, threads: int) -> Run:
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
        }
        request = core.compile_model(str(path), "CPU", settings).create_infer_request()
        return lambda feeds: list(
            request.infer(feeds, share_inputs=True, share_outputs=True).values()
        )

    return open_model
