"""The library's session, with all that is needed to load it again in another process."""

import copy
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ferrule import _core
from ferrule._description import ModelMetadata, Port
from ferrule._enums import GraphOptimizationLevel
from ferrule._environment import process_settings
from ferrule._errors import InvalidArgument, RuntimeException, error_of
from ferrule._feeds import convert_feed, from_array
from ferrule._options import SessionOptions
from ferrule._providers import LONG_NAMES, Request, provider_settings
from ferrule._resident import DeviceTensor
from ferrule._run_options import RunOptions, control_of
from ferrule._values import OrtValue, require_ortvalue, wrap


class LoadedModel:
    """Pickles as its source and options, so that a session and its subclasses need no help."""

    def __init__(self, source: str | bytes, options: SessionOptions, request: Request) -> None:
        self.options = copy.copy(options)
        self.request = request
        settings = (
            *self.options._to_settings(),
            *process_settings(options.use_per_session_threads),
            *provider_settings(request, options._is_strict()),
        )
        self.core = _core.Session(
            source,
            settings,
            _lend(options._initializers),
            _lend(options._external_files),
            tuple(library.core for library in options._libraries),
            tuple(options._config.items()),
        )
        self.source = str(Path(source).absolute()) if isinstance(source, str) else source
        self.inputs, self.outputs, self.overridable = (
            [Port(*fields) for fields in ports] for ports in self.core.ports()
        )
        self.feedable = {port.name: port for port in self.inputs + self.overridable}
        self.convert_feed = partial(convert_feed, self.feedable)
        self.output_types = {port.name: port.type for port in self.outputs}

    def __reduce__(self) -> tuple[Any, ...]:
        options = copy.copy(self.options)
        options.optimized_model_filepath = ""  # saved already
        options._policy = None  # `request` holds what it chose
        return LoadedModel, (self.source, options, self.request)

    def metadata(self) -> ModelMetadata:
        fields = self.core.metadata()
        return ModelMetadata(*fields[:-1], dict(fields[-1]))

    def providers(self) -> list[str]:
        return [LONG_NAMES[name] for name in self.core.providers()]

    def run(
        self,
        names: Sequence[str] | None,
        feed: Mapping[str, Any],
        options: RunOptions | None,
        devices: tuple[str, ...] = (),
        target_feeds: tuple[int, ...] = (),
    ) -> list[Any]:
        """The last two are as in `_core.Session.run`, unless they are empty."""
        control = None if options is None else control_of(options)
        try:
            if not devices:
                return self.core.run(names, feed, self.convert_feed, control)
            targets = target_feeds or (-1,) * len(devices)
            outputs = self.core.run(names, feed, self.convert_feed, control, devices, targets)
        except InvalidArgument:
            self.require_inputs(feed)  # only now, so that a good run does not pay for it
            raise
        return [DeviceTensor(y) if isinstance(y, _core.Value) else y for y in outputs]

    def run_values(
        self,
        names: Sequence[str] | None,
        feed: Mapping[str, OrtValue],
        options: RunOptions | None,
        devices: tuple[str, ...] = (),
    ) -> list[OrtValue]:
        contents = {name: require_ortvalue(feed[name], name)._contents for name in feed}
        outputs = self.run(names, contents, options, devices)
        names = names or [port.name for port in self.outputs]
        return [
            wrap(output, self.output_types[name])
            for name, output in zip(names, outputs, strict=True)
        ]

    def require_inputs(self, feed: Mapping[str, Any]) -> None:
        """Raise what ONNX Runtime does for an input that is missing or None."""
        required = [port.name for port in self.inputs if not port.is_optional]
        if missing := [name for name in required if name not in feed]:
            raise ValueError(
                f"Required inputs ({missing}) are missing from input feed ({list(feed)})."
            ) from None
        if empty := [name for name in required if feed[name] is None]:
            raise error_of(RuntimeException, f"required inputs are None: {empty}") from None


def read_config(source: str | bytes, options: SessionOptions) -> str:
    """Return a model's `ort_config` property, by the cheapest load that leaves no file."""
    plain = copy.copy(options)
    plain.graph_optimization_level = GraphOptimizationLevel.ORT_DISABLE_ALL
    plain.optimized_model_filepath, plain.enable_profiling = "", False
    return LoadedModel(source, plain, {}).metadata().custom_metadata_map.get("ort_config", "{}")


def _lend(arrays: Mapping[str, NDArray[Any]]) -> tuple[tuple[str, _core.Value], ...]:
    return tuple((name, from_array(array)) for name, array in arrays.items())
