"""The classes that ONNX Runtime writes in Python."""

from ferrule import InferenceSession, IOBinding, OrtDevice, OrtValue

Session = InferenceSession

__all__ = [
    "IOBinding",
    "InferenceSession",
    "OrtDevice",
    "OrtValue",
    "Session",
    "get_ort_device_type",
]


def get_ort_device_type(device_type: str) -> int:
    """Return ONNX Runtime's number for a kind of device, such as "cpu"."""
    return OrtDevice.make(device_type, 0).device_type()
