"""InferenceSession."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from ferrule import _core
from ferrule._description import ModelMetadata, NodeArg, Port
from ferrule._errors import RUNTIME_EXCEPTION, InvalidArgument, make_error
from ferrule._feeds import convert_feed
from ferrule._options import SessionOptions
from ferrule._providers import ProviderOptions, ProviderRequest, choose_providers, long_name


class InferenceSession:
    """A model that is ready to run. Any number of threads may run it at once."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Sequence[ProviderRequest] | None = None,
        provider_options: Sequence[ProviderOptions] | None = None,
        **kwargs: Any,
    ) -> None:
        """Load a model. Afterwards the session depends on neither the file nor the bytes.

        Args:
            path_or_bytes: The path of a model file, or its contents.
            sess_options: Threads, optimisation level and logging.
            providers: Names or (name, options) tuples, in order of preference. One that is not
                available is skipped with a warning.
            provider_options: A dict for each name in `providers`.
            **kwargs: `enable_fallback=0` makes a malformed `providers` an error, where it would
                otherwise mean the CPU. Other keywords are ignored.
        """
        model = (
            os.fsdecode(path_or_bytes) if isinstance(path_or_bytes, os.PathLike) else path_or_bytes
        )
        if not isinstance(model, str | bytes):
            raise TypeError(f"Unable to load from type '{type(model)}': expected a path or bytes")
        if not isinstance(sess_options, SessionOptions | None):
            raise TypeError(f"sess_options must be a SessionOptions, not {sess_options!r}")

        settings = sess_options._to_settings() if sess_options else {}
        enable_fallback = bool(int(kwargs.get("enable_fallback", 1)))
        if chosen := choose_providers(providers, provider_options, enable_fallback):
            settings["providers"] = ",".join(chosen)

        self._session = _core.Session(model, settings)
        self._input_ports, self._output_ports, self._overridable_ports = (
            [Port(*fields) for fields in ports] for ports in self._session.ports()
        )
        feedable = {port.name: port for port in self._input_ports + self._overridable_ports}
        self._convert_feed = partial(convert_feed, feedable)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: None = None,
    ) -> list[Any]:
        """Compute outputs. The GIL is released meanwhile, and an error leaves the session usable.

        Args:
            output_names: The outputs wanted; None or empty for all, in the model's order.
            input_feed: By input name, an array or nested list for a tensor, a list for a sequence,
                a dict for a map, None for an empty optional. Feeds are never written to.
            run_options: Must be None.

        Returns:
            An array, list, dict or None for each output. They belong to the caller.
        """
        if run_options is not None:
            raise TypeError(f"run_options must be None, not {run_options!r}")
        try:
            return self._session.run(output_names, input_feed, self._convert_feed)
        except InvalidArgument:
            self._require_inputs(input_feed)  # only now, so that a good run does not pay for it
            raise

    def get_inputs(self) -> list[NodeArg]:
        """Return the inputs that have no default value."""
        return [port.to_node_arg() for port in self._input_ports]

    def get_outputs(self) -> list[NodeArg]:
        """Return the outputs, with what inference could add to their declared shapes."""
        return [port.to_node_arg() for port in self._output_ports]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Return the inputs that have a default value, and so may be left out of a feed."""
        return [port.to_node_arg() for port in self._overridable_ports]

    def get_modelmeta(self) -> ModelMetadata:
        """Return the model's descriptive fields."""
        fields = self._session.metadata()
        return ModelMetadata(*fields[:-1], dict(fields[-1]))

    def get_providers(self) -> list[str]:
        """Return the execution providers in use, in order of preference."""
        return [long_name(name) for name in self._session.providers()]

    def _require_inputs(self, input_feed: Mapping[str, Any]) -> None:
        """Raise what ONNX Runtime does for an input that is missing or None."""
        required = [port.name for port in self._input_ports if not port.is_optional]
        if missing := [name for name in required if name not in input_feed]:
            raise ValueError(
                f"Required inputs ({missing}) are missing from input feed ({list(input_feed)})."
            ) from None
        if empty := [name for name in required if input_feed[name] is None]:
            raise make_error(RUNTIME_EXCEPTION, f"required inputs are None: {empty}") from None
