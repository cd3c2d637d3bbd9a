"""Execution providers under ONNX Runtime's names, and its leniency in choosing them."""

import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from ferrule import _core
from ferrule._errors import EPFail, error_of
from ferrule._nvidia import why_unavailable

ProviderOptions: TypeAlias = Mapping[str, Any]
ProviderRequest: TypeAlias = str | tuple[str, ProviderOptions]
Request: TypeAlias = dict[str, dict[str, str]]
"""The options of each provider that is asked for, in order of preference."""

# Asking for one of these where it is absent is routine; any other name is a mistake.
_SHORT_NAMES = {
    stem + "ExecutionProvider": stem.lower()
    for stem in (
        *("NvTensorRTRTX", "Tensorrt", "CUDA", "MIGraphX", "ROCM", "OpenVINO", "Dnnl", "VitisAI"),
        *("QNN", "Nnapi", "VSINPU", "Js", "CoreML", "ACL", "Dml", "Rknpu", "WebNN", "WebGpu"),
        *("WebGL", "Wasm", "Xnnpack", "CANN", "Azure", "CPU"),
    )
}
LONG_NAMES = {short: long for long, short in _SHORT_NAMES.items()}
CPU = LONG_NAMES["cpu"]


def get_all_providers() -> list[str]:
    """Return the name of every execution provider that may be asked for, available or not."""
    return list(_SHORT_NAMES)


def get_available_providers() -> list[str]:
    """Return the execution providers that can start here, best first."""
    return [LONG_NAMES[name] for name in _core.providers() if not why_unavailable(name)]


def normalize_request(providers: object, provider_options: object) -> Request:
    """Check the form of a request (ValueError) and its names (RuntimeError)."""
    if not isinstance(providers, Sequence) or isinstance(providers, str):
        raise ValueError("'providers' must be a sequence of names or (name, options) tuples")
    if provider_options:
        if not isinstance(provider_options, Sequence) or len(provider_options) != len(providers):
            raise ValueError("'provider_options' must hold one dict for each of 'providers'")
        providers = list(zip(providers, provider_options, strict=True))
    request: Request = {}
    for provider in providers:
        match (provider, {}) if isinstance(provider, str) else provider:
            case (str(name), Mapping() as options):
                _add_provider(request, name, options)
            case _:
                raise ValueError(f"a provider is a name or a (name, options) tuple: {provider!r}")
    return request


def _add_provider(request: Request, name: str, options: ProviderOptions) -> None:
    if name not in _SHORT_NAMES:
        _warn_unavailable(name, "there is no provider of that name")
        raise RuntimeError(f"Unknown Provider Type: {name}")
    if name in request:
        _warn(f"Duplicate provider '{name}' encountered, ignoring.")
    request.setdefault(name, {str(key): str(value) for key, value in options.items()})


def provider_settings(request: Request, is_strict: bool) -> list[tuple[str, str]]:
    """Return the rows of the options table that ask for the providers that can start."""
    names, settings = [], []
    for name, options in request.items():
        short = _SHORT_NAMES[name]
        is_ours = short in _core.providers()
        reason = why_unavailable(short) if is_ours else f"Ferrule has no {short} provider"
        if not reason:
            names.append(short)
            settings += [("provider_option", f"{short}.{key}={options[key]}") for key in options]
        elif is_strict:
            raise error_of(EPFail, reason)
        else:
            _warn_unavailable(name, reason)
    return [("providers", ",".join(names) or "cpu"), *settings]


def _warn_unavailable(name: str, reason: str) -> None:
    _warn(
        f"Specified provider '{name}' is not in available provider names: {reason}. "
        f"Available providers: '{', '.join(get_available_providers())}'"
    )


def _warn(message: str) -> None:
    """Warn at the nearest line outside this package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, stacklevel=level)
