"""The metadata of a model file, with DocsaidKit's interface."""

import json
import os
import time
from typing import Any

from ferrule import _core

_RECORD_KEY = "metadata"


def get_onnx_metadata(onnx_path: str | os.PathLike[str]) -> dict[str, str]:
    """Return the custom metadata of an ONNX or ORT file, without preparing the model to run."""
    return dict(_core.describe_file(_encode(onnx_path))[-1])


def write_metadata_into_onnx(
    onnx_path: str | os.PathLike[str],
    out_path: str | os.PathLike[str],
    drop_old_meta: bool = False,
    **kwargs: Any,
) -> None:
    """Copy an ONNX file, storing one JSON object under its metadata key "metadata".

    The rest of the file is copied byte for byte, and a failure leaves `out_path` as it was.

    Args:
        onnx_path: The model.
        out_path: May be `onnx_path`. The model's external data must be in this folder too.
        drop_old_meta: Whether to remove the metadata that the model has. Otherwise that stays, and
            is also the start of the object.
        **kwargs: The object's items, beside the local time under "Date".
    """
    record = {} if drop_old_meta else _flatten(get_onnx_metadata(onnx_path))
    record |= {"Date": time.strftime("%Y-%m-%d %H:%M:%S"), **kwargs}
    _core.copy_with_property(
        _encode(onnx_path), _encode(out_path), _RECORD_KEY, json.dumps(record), not drop_old_meta
    )


def parse_object(text: str) -> dict[str, Any] | None:
    """Return the JSON object that `text` is, if it is one."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _flatten(metadata: dict[str, str]) -> dict[str, Any]:
    """Put an earlier record's items in its place, so that records do not nest with each write."""
    record = parse_object(metadata.get(_RECORD_KEY, ""))
    if record is None:
        return metadata
    return {key: value for key, value in metadata.items() if key != _RECORD_KEY} | record


def _encode(path: str | os.PathLike[str]) -> bytes:
    # Elsewhere in this package, bytes are a model's contents.
    if isinstance(path, bytes):
        raise TypeError("expected the path of a model as a str or a path object, not bytes")
    return os.fsencode(path)
