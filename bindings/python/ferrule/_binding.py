"""IOBinding: inputs and outputs that are named once and serve many runs."""

import copy
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ferrule import _core
from ferrule._devices import OrtDevice, output_place
from ferrule._errors import LIBRARY_ERRORS
from ferrule._resident import DeviceTensor, copy_tensor, device_name_of
from ferrule._run_options import RunOptions
from ferrule._values import (
    ElementType,
    OrtValue,
    OrtValueVector,
    require_ortvalue,
    wrap,
    wrap_address,
)

if TYPE_CHECKING:
    from ferrule._session import InferenceSession

_RUN_ERRORS: tuple[type[Exception], ...] = (ValueError, *LIBRARY_ERRORS)


class IOBinding:
    """The inputs and outputs of `run_with_iobinding`. Inputs are read anew by every run."""

    def __init__(self, session: "InferenceSession") -> None:
        self._input_names = list(session._sess.feedable)
        self._output_types = session._sess.output_types
        self._providers = session._providers
        self._feed: dict[str, Any] = {}
        self._places: dict[str, str] = {}  # the device of each output
        self._targets: dict[str, OrtValue | None] = {}  # None where the run allocates
        self._latest: dict[
            str, Any
        ] = {}  # what the last run gave for the outputs that it allocated

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        """Bind an input to an array."""
        self.bind_ortvalue_input(name, OrtValue.ortvalue_from_numpy(arr_on_cpu))

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: ElementType,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        """Bind an input to the memory at an address, which must stay valid while it is bound."""
        device = OrtDevice.make(device_type, device_id)
        self.bind_ortvalue_input(name, wrap_address(device, buffer_ptr, element_type, shape))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        """Bind an input to a value."""
        if name not in self._input_names:
            raise RuntimeError(
                f"the model has no input named {name!r}; its inputs are: {self._input_names}"
            )
        self._feed[name] = require_ortvalue(ortvalue, f"input {name!r}")._contents

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: ElementType | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Ask for an output: in new memory at each run, or at the address `buffer_ptr`."""
        device = OrtDevice.make(device_type, device_id)
        if buffer_ptr is None:
            self._bind_target(name, None)
            self._places[name] = output_place(device, self._providers)
        elif element_type is None or shape is None:
            raise ValueError("`element_type` and `shape` must be given with `buffer_ptr`")
        else:
            self._bind_target(name, wrap_address(device, buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        """Have an output written into a tensor of its shape and type."""
        self._bind_target(name, require_ortvalue(ortvalue, f"output {name!r}"))

    def get_outputs(self) -> list[OrtValue]:
        """Return the outputs, in the order in which they were first bound."""
        return [
            target or wrap(self._latest.get(name), self._output_types.get(name, ""))
            for name, target in self._targets.items()
        ]

    def get_outputs_as_ortvaluevector(self) -> OrtValueVector:
        """Return `get_outputs()` as an OrtValueVector."""
        return OrtValueVector(self.get_outputs())

    def copy_outputs_to_cpu(self) -> list[Any]:
        """Return copies of the outputs, in the form that `run` gives."""
        return [copy.deepcopy(value.numpy()) for value in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        """Unbind all inputs."""
        self._feed.clear()

    def clear_binding_outputs(self) -> None:
        """Unbind all outputs."""
        self._targets.clear()
        self._places.clear()
        self._latest.clear()

    def synchronize_inputs(self) -> None:
        """Wait for other libraries' work on the devices of the inputs."""
        for device in set(map(device_name_of, self._feed.values())):
            _core.synchronize_device(device)

    def synchronize_outputs(self) -> None:
        """Has no effect: the outputs are complete when the run returns."""

    def _bind_target(self, name: str, target: OrtValue | None) -> None:
        self._targets[name] = target if target and target.is_tensor() else None
        self._places[name] = device_name_of(target and target._contents)
        self._latest.pop(name, None)

    def _target_feeds(self) -> tuple[int, ...]:
        """For each output, the position of the input that is bound to the same memory, or -1."""
        if not any(self._targets.values()):
            return (-1,) * len(self._targets)
        positions = {_memory_of(value): i for i, value in enumerate(self._feed.values())}
        positions[None] = -1
        memories = (_memory_of(target and target._contents) for target in self._targets.values())
        return tuple(positions.get(memory, -1) for memory in memories)

    def _run(self, session: "InferenceSession", run_options: RunOptions | None) -> None:
        """As in ONNX Runtime, every failure is a RuntimeError."""
        try:
            if not self._targets:
                raise ValueError("At least one output should be requested.")
            places, feeds = tuple(self._places.values()), self._target_feeds()
            outputs = session._sess.run(
                tuple(self._targets), self._feed, run_options, places, feeds
            )
            left = [i for i, feed in enumerate(feeds) if feed < 0]
            targets = list(self._targets.items())
            self._latest = deliver(dict(targets[i] for i in left), [outputs[i] for i in left])
        except _RUN_ERRORS as error:
            raise RuntimeError(f"Error in execution: {error}") from None


def deliver(targets: Mapping[str, OrtValue | None], outputs: list[Any]) -> dict[str, Any]:
    """Copy outputs into their target tensors, and return those that have none.

    A misfit raises before anything is written.
    """
    copies, others = [], {}
    for index, (name, target) in enumerate(targets.items()):
        output = outputs[index]
        if target is None:
            others[name] = output
            continue
        array = target._tensor()
        if (
            not isinstance(output, np.ndarray | DeviceTensor)
            or array.shape != output.shape
            or array.dtype != output.dtype
        ):
            raise ValueError(f"output {name!r} is bound to {_form(array)}, but is {_form(output)}")
        copies.append((array, output))
    for array, output in copies:
        copy_tensor(array, output)
    return others


def _memory_of(value: object) -> Hashable:
    """Equal for two arrays of one form and address that the library can write where they lie."""
    if not isinstance(value, np.ndarray) or not value.flags.carray or not value.dtype.isnative:
        return None
    return (value.ctypes.data, value.shape, value.dtype) if value.dtype.kind == "f" else None


def _form(value: object) -> str:
    if isinstance(value, np.ndarray | DeviceTensor):
        return f"{value.dtype} {list(value.shape)}"
    return "no tensor"
