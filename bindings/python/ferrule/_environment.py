"""Settings and facts of the whole process."""

import operator
import sys
from dataclasses import dataclass

import numpy as np

from ferrule import _core, _nvidia
from ferrule._providers import LONG_NAMES


@dataclass
class _Process:
    seed: int | None = None
    thread_counts: tuple[int, int] | None = None
    """For sessions without threads of their own: within an operator, and across branches."""
    has_shared_pool: bool = False


_process = _Process()


def process_settings(use_per_session_threads: bool) -> list[tuple[str, str]]:
    """Return the rows of the options table that the functions here decide for a new session."""
    settings = [] if _process.seed is None else [("random_seed", str(_process.seed))]
    if not use_per_session_threads:
        _process.has_shared_pool = True
        if _process.thread_counts:
            within, across = map(str, _process.thread_counts)
            settings += [("intra_op_num_threads", within), ("inter_op_num_threads", across)]
    return settings


def set_seed(seed: int) -> None:
    """Seed the random operators that have no seed of their own, in sessions created from now on."""
    if not -(2**63) <= operator.index(seed) < 2**63:
        raise TypeError(f"the seed must be a 64-bit integer, not {seed}")
    _process.seed = operator.index(seed)


def set_global_thread_pool_sizes(
    intra_op_num_threads: int = 0, inter_op_num_threads: int = 0
) -> None:
    """Size the pool of the sessions whose `use_per_session_threads` is false, before the first."""
    counts = operator.index(intra_op_num_threads), operator.index(inter_op_num_threads)
    if _process.has_shared_pool and counts != _process.thread_counts:
        raise RuntimeError("the global thread pool is in use already, and cannot be resized")
    _process.thread_counts = counts


def set_default_logger_severity(severity: int) -> None:
    """Set the least severity that new sessions log, from 0 (verbose) to 4 (fatal)."""
    if not 0 <= operator.index(severity) <= 4:
        raise RuntimeError(f"the logging severity must be from 0 to 4, not {severity}")
    _core.set_log_severity(severity)


def set_default_logger_verbosity(verbosity: int) -> None:
    """Above 0, the verbose messages of new sessions include every step of a run."""
    _core.set_log_verbosity(verbosity)


def enable_telemetry_events() -> None:
    """Has no effect: Ferrule has no telemetry."""


def disable_telemetry_events() -> None:
    """Has no effect: Ferrule has no telemetry."""


def preload_dlls(
    cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None
) -> None:
    """Load CUDA's libraries from a folder. NVIDIA's PyPI packages are found without this."""
    if cuda and directory:
        _nvidia.preload(directory)


def get_version_string() -> str:
    """Return Ferrule's version."""
    return _core.VERSION


def get_build_info() -> str:
    """Return a line that describes this build."""
    return f"Ferrule Build Info: version={_core.VERSION}, kernels={_core.INSTRUCTION_SET}"


def print_debug_info() -> None:
    """Print what a bug report needs: versions, and why any provider is not available."""
    print(get_build_info())
    print(f"Python {sys.version.split()[0]} on {sys.platform}, NumPy {np.__version__}")
    for name in _core.providers():
        print(f"{LONG_NAMES[name]}: {_core.why_unavailable(name) or 'available'}")
