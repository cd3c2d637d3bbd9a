"""IOBinding: inputs and outputs that are named once and serve many runs."""

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ferrule._devices import OrtDevice, require_host
from ferrule._errors import LIBRARY_ERRORS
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


class IOBinding:
    """The inputs and outputs of `run_with_iobinding`. Inputs are read anew by every run."""

    def __init__(self, session: "InferenceSession") -> None:
        self._input_names = list(session._sess.feedable)
        self._inputs: dict[str, OrtValue] = {}
        self._targets: dict[str, OrtValue | None] = {}  # None where the run allocates
        self._results: dict[str, OrtValue] = {}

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
        require_host(device_type)
        self.bind_ortvalue_input(name, wrap_address(buffer_ptr, element_type, shape))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        """Bind an input to a value."""
        if name not in self._input_names:
            raise RuntimeError(
                f"the model has no input named {name!r}; its inputs are: {self._input_names}"
            )
        self._inputs[name] = require_ortvalue(ortvalue, f"input {name!r}")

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
        if buffer_ptr is None:
            OrtDevice.make(device_type, device_id)  # a device that is absent means the CPU
            self._bind_target(name, None)
        elif element_type is None or shape is None:
            raise ValueError("`element_type` and `shape` must be given with `buffer_ptr`")
        else:
            require_host(device_type)
            self._bind_target(name, wrap_address(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        """Have an output written into a tensor of its shape and type."""
        is_tensor = require_ortvalue(ortvalue, f"output {name!r}").is_tensor()
        self._bind_target(name, ortvalue if is_tensor else None)

    def get_outputs(self) -> list[OrtValue]:
        """Return the outputs, in the order in which they were first bound."""
        return list(self._results.values())

    def get_outputs_as_ortvaluevector(self) -> OrtValueVector:
        """Return `get_outputs()` as an OrtValueVector."""
        return OrtValueVector(self.get_outputs())

    def copy_outputs_to_cpu(self) -> list[Any]:
        """Return copies of the outputs, in the form that `run` gives."""
        return [copy.deepcopy(value.numpy()) for value in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        """Unbind all inputs."""
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        """Unbind all outputs."""
        self._targets.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """Has no effect: host memory needs no waiting."""

    def synchronize_outputs(self) -> None:
        """Has no effect: the outputs are complete when the run returns."""

    def _bind_target(self, name: str, target: OrtValue | None) -> None:
        self._targets[name] = target
        self._results[name] = target or wrap(None)

    def _run(self, session: "InferenceSession", run_options: RunOptions | None) -> None:
        """As in ONNX Runtime, every failure is a RuntimeError."""
        try:
            if not self._targets:
                raise ValueError("At least one output should be requested.")
            outputs = session._sess.run_values(list(self._targets), self._inputs, run_options)
            self._results = dict(zip(self._targets, deliver(self._targets, outputs), strict=True))
        except (ValueError, *LIBRARY_ERRORS) as error:
            raise RuntimeError(f"Error in execution: {error}") from None


def deliver(targets: dict[str, OrtValue | None], outputs: list[OrtValue]) -> list[OrtValue]:
    """Copy each output into its target, if it has one. A misfit raises before any is written."""
    pairs = list(zip(targets.values(), outputs, strict=True))
    for name, (target, output) in zip(targets, pairs, strict=True):
        if target and _form(target) != _form(output):
            raise ValueError(f"output {name!r} is bound to {_form(target)}, but is {_form(output)}")
    for target, output in pairs:
        if target:
            np.copyto(target._contents, output._contents)
    return [target or output for target, output in pairs]


def _form(value: OrtValue) -> str:
    return f"{value.data_type()} {value.shape() if value.is_tensor() else 'without a shape'}"
