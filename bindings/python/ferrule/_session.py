"""InferenceSession."""

import copy
import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

from ferrule import _background, _errors
from ferrule._binding import IOBinding, deliver
from ferrule._description import ModelMetadata, NodeArg
from ferrule._devices import (
    HOST_MEMORY,
    OrtDevice,
    OrtEpDevice,
    OrtMemoryInfo,
    device_of,
    output_place,
)
from ferrule._errors import EPFail, InvalidArgument, ModelLoadCanceled, error_of, printable
from ferrule._loaded import LoadedModel, read_config
from ferrule._options import SessionOptions
from ferrule._providers import CPU, ProviderOptions, ProviderRequest, Request, normalize_request
from ferrule._run_options import RunOptions, control_of
from ferrule._values import OrtValue, OrtValueVector


class InferenceSession:
    """A model that is ready to run. Any number of threads may run it at once.

    A session pickles as its path or bytes and its options, and loads again when it is unpickled.
    """

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Sequence[ProviderRequest] | None = None,
        provider_options: Sequence[ProviderOptions] | None = None,
        **kwargs: Any,
    ) -> None:
        """Load a model.

        Args:
            path_or_bytes: The path of a model file, or its contents.
            sess_options: Read once: later changes to the object do not reach the session.
            providers: Names or (name, options) tuples, in order of preference. One that is not
                available is skipped with a warning that says why.
            provider_options: A dict for each name in `providers`.
            **kwargs: `disabled_optimizers` names passes to leave out. `enable_fallback=0` makes a
                malformed `providers` an error, where it would otherwise mean the CPU.
                `read_config_from_model=1` applies the model's `ort_config` property. Other keywords
                are ignored.
        """
        source = (
            os.fsdecode(path_or_bytes) if isinstance(path_or_bytes, os.PathLike) else path_or_bytes
        )
        if not isinstance(source, str | bytes):
            raise TypeError(f"Unable to load from type '{type(source)}': expected a path or bytes")
        if not isinstance(sess_options, SessionOptions | None):
            raise TypeError(f"sess_options must be a SessionOptions, not {sess_options!r}")
        self._model_path = source if isinstance(source, str) else None
        self._model_bytes = source if isinstance(source, bytes) else None
        self._enable_fallback = bool(int(kwargs.get("enable_fallback", 1)))

        given = sess_options or SessionOptions()
        options = copy.copy(given)
        options._disable_passes(kwargs.get("disabled_optimizers") or ())
        if int(
            kwargs.get("read_config_from_model", os.getenv("ORT_LOAD_CONFIG_FROM_MODEL") == "1")
        ):
            options._adopt_model_config(read_config(source, options))
        may_fall_back = self._enable_fallback and not options._is_strict()
        request = _request_or_cpu(providers, provider_options, may_fall_back)
        _check_cancellation(given)
        self.__adopt(LoadedModel(source, options, request or options._request()))
        _check_cancellation(given)

    def __adopt(self, model: LoadedModel) -> None:
        """Set the attributes that clients of ONNX Runtime read, although they are private."""
        self._sess = model
        self._sess_options = copy.copy(model.options)
        self._sess_options._policy = None
        self._providers = model.providers()
        self._provider_options = {
            name: {} if name == CPU else dict(model.request[name]) for name in self._providers
        }
        self._inputs_meta, self._outputs_meta, self._overridable_initializers = (
            [port.to_node_arg() for port in ports]
            for ports in (model.inputs, model.outputs, model.overridable)
        )
        self._model_meta = model.metadata()

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Compute outputs. The GIL is released meanwhile, and an error leaves the session usable.

        Args:
            output_names: The outputs wanted; None or empty for all, in the model's order.
            input_feed: By input name, an array or nested list for a tensor, a list for a sequence,
                a dict for a map, None for an empty optional, or an OrtValue. Never written to.
            run_options: Logging, and the flag that stops the run.

        Returns:
            An array, list, dict or None for each output. They belong to the caller.
        """
        model = self._sess
        try:  # as `model.run`, without the cost of calling it
            control = None if run_options is None else control_of(run_options)
            return model.core.run(output_names, input_feed, model.convert_feed, control)
        except InvalidArgument:
            model.require_inputs(input_feed)
            raise
        except EPFail as error:
            if not self._enable_fallback or model.options._is_strict():
                raise
            reason = printable(str(error))
            print(f"EP Error: {reason} using {self._providers}\nFalling back to {[CPU]}.")
        self.set_providers([CPU])
        return self._sess.run(output_names, input_feed, run_options)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        """Like `run`, with an OrtValue for each input and output."""
        return self._sess.run_values(output_names, input_dict_ort_values, run_options)

    def run_with_ortvaluevector(
        self,
        run_options: RunOptions | None,
        feed_names: Sequence[str],
        feeds: Sequence[OrtValue],
        fetch_names: Sequence[str],
        fetches: OrtValueVector,
        fetch_devices: Sequence[OrtDevice],
    ) -> None:
        """Append the outputs to an empty `fetches`, or write them into its tensors."""
        feed = dict(zip(feed_names, feeds, strict=True))
        places = tuple(output_place(device, self._providers) for device in fetch_devices)
        fits = len(places) == len(fetch_names)
        outputs = self._sess.run_values(fetch_names, feed, run_options, places if fits else ())
        if fetches:
            deliver(dict(zip(fetch_names, fetches, strict=True)), [y._contents for y in outputs])
        else:
            fetches.extend(outputs)

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: _background.Callback,
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Start a run and return at once. Leave the arrays unchanged until it has ended.

        Another thread then calls `callback(outputs, user_data, error)`. The error is a message,
        empty on success.
        """
        if not callable(callback):
            raise TypeError(f"callback must be callable, not {callback!r}")
        self._sess.require_inputs(input_feed)
        run = partial(self._sess.run, copy.copy(output_names), dict(input_feed), run_options)
        _background.start(run, callback, user_data)

    def io_binding(self) -> IOBinding:
        """Return an empty binding for `run_with_iobinding`."""
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        """Compute the bound outputs from the bound inputs. A failure is a RuntimeError."""
        iobinding._run(self, run_options)

    def get_inputs(self) -> list[NodeArg]:
        """Return the inputs that have no default value."""
        return self._inputs_meta

    def get_outputs(self) -> list[NodeArg]:
        """Return the outputs, with what inference could add to their declared shapes."""
        return self._outputs_meta

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Return the inputs that have a default value, and so may be left out of a feed."""
        return self._overridable_initializers

    def get_modelmeta(self) -> ModelMetadata:
        """Return the model's descriptive fields."""
        return self._model_meta

    def get_session_options(self) -> SessionOptions:
        """Return a copy of the options that the session was created with."""
        return self._sess_options

    def get_providers(self) -> list[str]:
        """Return the execution providers in use, in order of preference."""
        return self._providers

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """Return the options of each provider in use."""
        return self._provider_options

    def set_providers(
        self,
        providers: Sequence[ProviderRequest] | None = None,
        provider_options: Sequence[ProviderOptions] | None = None,
    ) -> None:
        """Load the model again for other providers. After a failure the session is as it was."""
        request = _request_or_cpu(providers, provider_options, may_fall_back=False)
        options = self._sess.options
        self.__adopt(LoadedModel(self._sess.source, options, request or options._request()))

    def enable_fallback(self) -> None:
        """Have `run` move the session to the CPU and try again when another provider fails."""
        self._enable_fallback = True

    def disable_fallback(self) -> None:
        """Have `run` raise EPFail when a provider fails."""
        self._enable_fallback = False

    def end_profiling(self) -> str:
        """Write the profile, stop taking it and return its path; "" if none was being taken.

        If the file cannot be written nothing is lost, and the call may be repeated.
        """
        return self._sess.core.end_profiling()

    def get_profiling_start_time_ns(self) -> int:
        """Return when the profile starts, in nanoseconds since 1970; 0 without profiling."""
        return self._sess.core.profile_start_ns()

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        """Return where each input is expected: in host memory."""
        return [HOST_MEMORY] * len(self._sess.inputs)

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        """Return where each output is put: in host memory."""
        return [HOST_MEMORY] * len(self._sess.outputs)

    def get_input_epdevices(self) -> list[OrtEpDevice]:
        """Return the device whose memory each input is expected in: the CPU."""
        return [device_of(CPU) for _ in self._sess.inputs]

    def get_provider_graph_assignment_info(self) -> NoReturn:
        """Raise NotImplemented. A profile names the provider of every node."""
        raise error_of(_errors.NotImplemented, "the assignment of nodes is only kept in a profile")

    def get_tuning_results(self) -> list[dict[str, Any]]:
        """Return an empty list: no provider keeps results of tuning."""
        return []

    def set_tuning_results(
        self, results: Sequence[Mapping[str, Any]], *, error_on_invalid: bool = False
    ) -> None:
        """No provider takes results of tuning, so they are ignored or, if asked, refused."""
        if results and error_on_invalid:
            raise RuntimeError(f"no provider takes the tuning results for {results[0].get('ep')}")

    def set_ep_dynamic_options(self, options: Mapping[str, str]) -> None:
        """Has no effect: no provider has options that change after it has started."""
        if not options:
            raise RuntimeError("No options were provided")


def _request_or_cpu(providers: object, provider_options: object, may_fall_back: bool) -> Request:
    try:
        return normalize_request(providers, provider_options) if providers else {}
    except (RuntimeError, ValueError) as error:
        if not may_fall_back:
            raise
        print(f"EP Error {error} when using {providers}\nFalling back to {[CPU]}.")
        return {CPU: {}}


def _check_cancellation(options: SessionOptions) -> None:
    if options._cancels_load:
        raise error_of(ModelLoadCanceled, "the load cancellation flag is set")
