"""Execution providers under ONNX Runtime's names, and its leniency in choosing them."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from ferrule import _core

ProviderOptions: TypeAlias = Mapping[str, Any]
ProviderRequest: TypeAlias = str | tuple[str, ProviderOptions]

_SUFFIX = "ExecutionProvider"

# Asking for one of these where it is absent is routine; any other name is a mistake.
_KNOWN = {
    stem.lower(): stem + _SUFFIX
    for stem in (
        *("ACL", "Azure", "CANN", "CoreML", "CPU", "CUDA", "Dml", "Dnnl", "Js", "MIGraphX"),
        *("Nnapi", "NvTensorRTRTX", "OpenVINO", "QNN", "Rknpu", "ROCM", "Tensorrt", "VitisAI"),
        *("VSINPU", "WebGpu", "WebNN", "Xnnpack"),
    )
}


def long_name(short_name: str) -> str:
    """Return ONNX Runtime's name for one of the library's providers."""
    return _KNOWN[short_name]


def get_available_providers() -> list[str]:
    """Return the execution providers in this build, best first."""
    return [long_name(name) for name in _core.providers()]


def choose_providers(
    providers: Sequence[ProviderRequest] | None,
    provider_options: Sequence[ProviderOptions] | None,
    enable_fallback: bool,
) -> list[str]:
    """Return the short names of the requested providers that are available, in order."""
    if not providers:
        return []
    available = {long_name(name): name for name in _core.providers()}
    try:
        names = _requested_names(providers, provider_options)
        for name in names:
            if name not in available:
                warnings.warn(
                    f"Specified provider '{name}' is not in available provider names. "
                    f"Available providers: '{', '.join(available)}'",
                    stacklevel=3,
                )
        if unknown := [name for name in names if name not in _KNOWN.values()]:
            raise RuntimeError(f"Unknown Provider Type: {unknown[0]}")
    except (RuntimeError, ValueError) as error:
        if not enable_fallback:
            raise
        print(f"EP Error {error} when using {providers}\nFalling back to {[long_name('cpu')]}.")
        return ["cpu"]
    return [available[name] for name in names if name in available] or ["cpu"]


def _requested_names(providers: object, provider_options: object) -> list[str]:
    """Check the form of a request, and return its names without repeats."""
    if not isinstance(providers, Sequence) or isinstance(providers, str):
        raise ValueError("'providers' must be a sequence of names or (name, options) tuples")
    if provider_options and not (
        isinstance(provider_options, Sequence)
        and len(provider_options) == len(providers)
        and all(isinstance(options, Mapping) for options in provider_options)
    ):
        raise ValueError("'provider_options' must hold one dict for each of 'providers'")
    names = []
    for request in providers:
        match request:
            case str(name) | (str(name), Mapping()):
                names.append(name)
            case _:
                raise ValueError(f"a provider is a name or a (name, options) tuple: {request!r}")
    return list(dict.fromkeys(names))
