"""Descriptions of devices and their memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import overload

from ferrule._enums import OrtAllocatorType, OrtHardwareDeviceType, OrtMemType
from ferrule._providers import CPU, LONG_NAMES, get_available_providers

_DEVICE_TYPES = {"cpu": 0, "cuda": 1, "gpu": 1, "webgpu": 1, "npu": 3, "cann": 3, "dml": 4}


class OrtDevice:
    """A kind of device and its number. Made by `make`, or from ONNX Runtime's numbers."""

    def __init__(self, device_type: int, memory_type: int, *vendor_and_id: int) -> None:
        self._type, self._id = device_type, vendor_and_id[-1]

    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> "OrtDevice":
        """Return the device of a name such as "cpu" or "cuda"."""
        if ort_device_name not in _DEVICE_TYPES:
            raise ValueError(
                f"Unsupported device type: {ort_device_name}; the types are: "
                f"{', '.join(_DEVICE_TYPES)}"
            )
        return OrtDevice(_DEVICE_TYPES[ort_device_name], OrtDevice.default_memory(), device_id)

    @staticmethod
    def cpu() -> int:
        """Return the `device_type` of a CPU."""
        return _DEVICE_TYPES["cpu"]

    @staticmethod
    def cuda() -> int:
        """Return the `device_type` of a CUDA GPU."""
        return _DEVICE_TYPES["cuda"]

    @staticmethod
    def default_memory() -> int:
        """Return the `memory_type` of a device's own memory."""
        return 0

    def device_type(self) -> int:
        """Return the kind of device, as `cpu()` or `cuda()` gives it."""
        return self._type

    def device_id(self) -> int:
        """Return the device's number among those of its kind."""
        return self._id

    def _get_c_device(self) -> "OrtDevice":
        return self


def library_name(device: OrtDevice) -> str:
    """Return the library's name for a device, or raise RuntimeError if it has no such memory."""
    if device.device_type() == OrtDevice.cpu():
        return "cpu"
    if device.device_type() == OrtDevice.cuda():
        return f"cuda:{device.device_id()}"
    raise RuntimeError("Can't use memory on that device: only 'cpu' and 'cuda' are supported")


def output_place(device: OrtDevice, providers: list[str]) -> str:
    """Return where an output goes. As in ONNX Runtime, an unused device means the CPU."""
    is_used = device.device_type() == OrtDevice.cuda() and LONG_NAMES["cuda"] in providers
    return library_name(device) if is_used else "cpu"


@dataclass(frozen=True, slots=True)
class OrtMemoryInfo:
    """A kind of memory."""

    name: str
    allocator_type: OrtAllocatorType
    device_id: int
    mem_type: OrtMemType


HOST_MEMORY = OrtMemoryInfo("Cpu", OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, OrtMemType.DEFAULT)


class OrtArenaCfg:
    """The tuning of ONNX Runtime's arena, as a dict or in order. It has no effect."""

    max_mem = 0
    arena_extend_strategy = -1
    initial_chunk_size_bytes = -1
    max_dead_bytes_per_chunk = -1
    initial_growth_chunk_size_bytes = -1
    max_power_of_two_extend_bytes = -1

    @overload
    def __init__(self, settings: Mapping[str, int], /) -> None: ...
    @overload
    def __init__(self, max_mem: int, strategy: int, initial: int, max_dead: int, /) -> None: ...
    def __init__(self, first: Mapping[str, int] | int, /, *rest: int) -> None:
        keys = [key for key in vars(OrtArenaCfg) if not key.startswith("_")]
        settings = (
            first if isinstance(first, Mapping) else dict(zip(keys, (first, *rest), strict=False))
        )
        if unknown := [key for key in settings if key not in keys]:
            raise RuntimeError(f"Invalid OrtArenaCfg option: {unknown[0]}; the options are: {keys}")
        vars(self).update(settings)


def create_and_register_allocator(memory_info: OrtMemoryInfo, arena: OrtArenaCfg | None) -> None:
    """Has no effect: each session plans its own memory."""


@dataclass(frozen=True, slots=True)
class OrtHardwareDevice:
    """A processor."""

    type: OrtHardwareDeviceType
    device_id: int = 0
    vendor: str = ""
    vendor_id: int = 0
    metadata: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class OrtEpDevice:
    """An execution provider and the processor that it runs on."""

    ep_name: str
    device: OrtHardwareDevice
    ep_vendor: str = "Ferrule"
    ep_metadata: dict[str, str] = field(default_factory=dict)
    ep_options: dict[str, str] = field(default_factory=dict)


def device_of(provider: str) -> OrtEpDevice:
    """Return the device that a provider uses by default."""
    kind = OrtHardwareDeviceType.CPU if provider == CPU else OrtHardwareDeviceType.GPU
    return OrtEpDevice(provider, OrtHardwareDevice(kind))


def get_ep_devices() -> list[OrtEpDevice]:
    """Return a device for each available provider, best first."""
    return [device_of(provider) for provider in get_available_providers()]


def get_device() -> str:
    """Return "GPU" if a provider for one can start here, else "CPU"."""
    return get_ep_devices()[0].device.type.name
