"""SessionOptions, and their translation into rows of the library's options table."""

import json
import operator
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ferrule._custom import CustomOpsLibrary
from ferrule._devices import OrtEpDevice, get_ep_devices
from ferrule._enums import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    OrtExecutionProviderDevicePolicy,
    OrtHardwareDeviceType,
)
from ferrule._fields import Fields
from ferrule._providers import ProviderOptions, Request, normalize_request
from ferrule._resident import DeviceTensor
from ferrule._values import OrtValue

_Delegate: TypeAlias = Callable[
    [list[OrtEpDevice], dict[str, str], dict[str, str], int], Sequence[OrtEpDevice]
]

_MOST_SELECTED_DEVICES = 8
_GPU_POLICIES = (
    OrtExecutionProviderDevicePolicy.PREFER_GPU,
    OrtExecutionProviderDevicePolicy.MAX_PERFORMANCE,
)
_FIELDS_OF_MODEL_CONFIG = (
    "intra_op_num_threads",
    "inter_op_num_threads",
    "execution_mode",
    "graph_optimization_level",
    "enable_profiling",
)
_FIELDS_WITHOUT_A_ROW = ("execution_order", "use_deterministic_compute")


class SessionOptions(Fields):
    """Settings that an InferenceSession reads once, when it is created."""

    graph_optimization_level: GraphOptimizationLevel
    optimized_model_filepath: str
    """Where to save the optimised model, as ONNX or, for a `.ort` name, in the ORT format."""
    intra_op_num_threads: int
    """The threads that share an operator, the caller's included; 0 for the usable cores."""
    execution_mode: ExecutionMode
    inter_op_num_threads: int
    """The threads that run branches in parallel mode, the caller's included; 0 as above."""
    use_per_session_threads: bool
    """If false, the session uses the pool that `set_global_thread_pool_sizes` sizes."""
    enable_mem_pattern: bool
    """Plan values into one block, in place of allocating each."""
    enable_mem_reuse: bool
    """Let a planned value take the place of a dead one."""
    enable_cpu_mem_arena: bool
    """Keep working memory from one run to the next."""
    enable_profiling: bool
    """Record the time of every node, until `end_profiling`."""
    profile_file_prefix: str
    """The start of the profile's path; the date and time follow."""
    log_severity_level: int
    """The least severity that is logged, from 0 (verbose) to 4 (fatal); -1 for the process's."""
    log_verbosity_level: int
    """Above 0, verbose messages include every step of a run."""
    logid: str
    """A label for the session's messages."""
    strict_providers: bool
    """Make a provider that cannot start an error, not a warning. Ferrule's own."""
    execution_order: ExecutionOrder
    """Has no effect."""
    use_deterministic_compute: bool
    """Has no effect: results are always reproducible."""

    _DEFAULTS: ClassVar[dict[str, Any]] = {
        "graph_optimization_level": GraphOptimizationLevel.ORT_ENABLE_ALL,
        "optimized_model_filepath": "",
        "intra_op_num_threads": 0,
        "execution_mode": ExecutionMode.ORT_SEQUENTIAL,
        "inter_op_num_threads": 0,
        "use_per_session_threads": True,
        "enable_mem_pattern": True,
        "enable_mem_reuse": True,
        "enable_cpu_mem_arena": True,
        "enable_profiling": False,
        "profile_file_prefix": "onnxruntime_profile_",
        "log_severity_level": -1,
        "log_verbosity_level": 0,
        "logid": "",
        "strict_providers": False,
        "execution_order": ExecutionOrder.DEFAULT,
        "use_deterministic_compute": False,
    }

    def __init__(self) -> None:
        super().__init__()
        self._list_items: list[tuple[str, str]] = []
        self._initializers: dict[str, NDArray[Any]] = {}
        self._external_files: dict[str, NDArray[np.uint8]] = {}
        self._libraries: list[CustomOpsLibrary] = []
        self._providers: Request = {}
        self._policy: OrtExecutionProviderDevicePolicy | _Delegate | None = None
        self._cancels_load = False

    def __copy__(self) -> Self:
        copy = object.__new__(type(self))
        for name, value in vars(self).items():
            vars(copy)[name] = value.copy() if isinstance(value, list | dict) else value
        return copy

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Set a configuration entry. Any key is kept, also one that has no effect."""
        self._add_entry(key, value)

    def get_session_config_entry(self, key: str) -> str:
        """Return a configuration entry. Raises RuntimeError if it was never set."""
        return self._get_entry(key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Fix the inputs' free dimensions that have this name."""
        self._fix_dimension("free_dimension", name, size)

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """Fix the inputs' free dimensions that have this denotation, such as `DATA_BATCH`."""
        self._fix_dimension("free_dimension_by_denotation", denotation, size)

    def add_extra_output(self, name: str) -> None:
        """Add a value of the main graph to the outputs, or all of them for "*". Ferrule's own."""
        if not isinstance(name, str):
            raise TypeError(f"an extra output's name must be a str, not {name!r}")
        if not name:
            raise ValueError("an extra output's name must not be empty")
        self._list_items.append(("extra_output", name))

    def add_initializer(self, name: str, ortvalue: OrtValue) -> None:
        """Replace the model's initializer of this name, if it has one, by a tensor like it."""
        if not isinstance(ortvalue, OrtValue):
            raise RuntimeError(f"initializer {name!r} must be an OrtValue, not {type(ortvalue)}")
        tensor = ortvalue._tensor()
        _add_once(
            self._initializers, name, tensor.numpy() if isinstance(tensor, DeviceTensor) else tensor
        )

    def add_external_initializers(
        self, names: Sequence[str], ortvalues: Sequence[OrtValue]
    ) -> None:
        """Like `add_initializer`, but the model must have each name."""
        _require_one_length(names, ortvalues)
        for name, ortvalue in zip(names, ortvalues, strict=True):
            self.add_initializer(name, ortvalue)
            self._list_items.append(("required_initializer", name))

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int]
    ) -> None:
        """Stand in for external data files, each by the first bytes of a bytes-like object."""
        _require_one_length(names, buffers, lengths)
        for name, buffer, length in zip(names, buffers, lengths, strict=True):
            contents = np.frombuffer(buffer, np.uint8)
            if not 0 <= length <= contents.size:
                raise RuntimeError(
                    f"the buffer of {name!r} has {contents.size} bytes, not {length}"
                )
            _add_once(self._external_files, name, contents[:length])

    def register_custom_ops_library(self, path: str | os.PathLike[str]) -> None:
        """Add the CPU operators of a shared library that was built for ONNX Runtime."""
        self._libraries.append(CustomOpsLibrary(path, self._config))

    def add_provider(self, name: str, options: ProviderOptions) -> None:
        """Add to the providers of a session that is given none of its own."""
        self._providers |= normalize_request([name], [options])

    def add_provider_for_devices(
        self, devices: Sequence[OrtEpDevice], options: ProviderOptions
    ) -> None:
        """Like `add_provider`, for members of `get_ep_devices()`."""
        for device in devices:
            self.add_provider(device.ep_name, options)

    def set_provider_selection_policy(self, policy: OrtExecutionProviderDevicePolicy) -> None:
        """Choose the providers, where none are named, by what matters most."""
        self._policy = OrtExecutionProviderDevicePolicy(policy)

    def set_provider_selection_policy_delegate(self, delegate: _Delegate) -> None:
        """Have `delegate(devices, model_metadata, runtime_metadata, most)` choose the devices.

        It is called before the model is read, so both dicts are empty.
        """
        self._policy = delegate

    def has_providers(self) -> bool:
        """Return whether providers, or a way to choose them, have been set."""
        return bool(self._providers) or self._policy is not None

    def set_load_cancellation_flag(self, cancel: bool) -> None:
        """Make loading raise ModelLoadCanceled. A load in progress raises when it ends."""
        self._cancels_load = bool(cancel)

    def _fix_dimension(self, row: str, label: str, size: int) -> None:
        if operator.index(size) >= 0:  # a negative size leaves it free
            self._list_items.append((row, f"{label}={int(size)}"))

    def _adopt_model_config(self, config: str) -> None:
        """Take the fields that a model's `ort_config` property sets."""
        try:
            fields = json.loads(config).get("session_options", {})
            for name in fields.keys() & _FIELDS_OF_MODEL_CONFIG:
                setattr(self, name, type(self._DEFAULTS[name])(fields[name]))
        except (ValueError, TypeError, AttributeError) as error:
            raise RuntimeError(f"the model's ort_config is not valid: {error}") from None

    def _disable_passes(self, names: Iterable[str]) -> None:
        names = [names] if isinstance(names, str) else names
        self._list_items += [("disabled_passes", name) for name in names if name]

    def _request(self) -> Request:
        """Return the providers that the options ask for."""
        if self._providers or self._policy is None:
            return self._providers
        devices: Sequence[OrtEpDevice] = get_ep_devices()
        if callable(self._policy):
            devices = self._policy(list(devices), {}, {}, _MOST_SELECTED_DEVICES)
        elif self._policy not in _GPU_POLICIES:
            devices = [each for each in devices if each.device.type == OrtHardwareDeviceType.CPU]
        return {device.ep_name: {} for device in devices}

    def _is_strict(self) -> bool:
        return (
            self.strict_providers
            or self._config.get("session.disable_cpu_ep_fallback") == "1"
            or self._config.get("ferrule.strict_providers") in ("1", "true")
        )

    def _to_settings(self) -> list[tuple[str, str]]:
        rows = (name for name in self._DEFAULTS if name not in _FIELDS_WITHOUT_A_ROW)
        entries = [("config_entry", f"{key}={value}") for key, value in self._config.items()]
        return self._field_settings(*rows) + self._list_items + entries


def _add_once(added: dict[str, NDArray[Any]], name: str, array: NDArray[Any]) -> None:
    if name in added:
        raise RuntimeError(f"{name!r} has already been added")
    added[name] = array


def _require_one_length(*lists: Sequence[object]) -> None:
    lengths = [len(each) for each in lists]
    if len(set(lengths)) > 1:
        raise RuntimeError(f"the lists must have one length, not {lengths}")
