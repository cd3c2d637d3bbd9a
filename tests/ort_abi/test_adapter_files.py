"""Reading .onnx_adapter files, through ferrule.h."""

import ctypes

import numpy as np
import pytest
from ort_models import write_adapter


class Error(ctypes.Structure):
    _fields_ = ("status", ctypes.c_int), ("message", ctypes.c_char * 1020)


class Feed(ctypes.Structure):
    _fields_ = ("name", ctypes.c_char_p), ("value", ctypes.c_void_p)


@pytest.fixture(scope="module")
def read(build_dir):
    """Gives the shape and bytes of each tensor by its name, or the message of the failure."""
    library = ctypes.CDLL(str(build_dir / "src/libferrule.so"))
    library.fr_adapter_feeds.restype = ctypes.POINTER(Feed)
    library.fr_value_dims.restype = ctypes.POINTER(ctypes.c_int64)
    library.fr_value_data.restype = ctypes.c_void_p

    def describe(value):
        size = library.fr_value_count(value) * library.fr_dtype_size(library.fr_value_dtype(value))
        shape = tuple(library.fr_value_dims(value)[: library.fr_value_rank(value)])
        return shape, ctypes.string_at(library.fr_value_data(value), size)

    def read(data):
        adapter, count, error = ctypes.c_void_p(), ctypes.c_size_t(), Error()
        outputs = ctypes.byref(adapter), ctypes.byref(error)
        if library.fr_adapter_load_from_bytes(data, ctypes.c_size_t(len(data)), *outputs):
            assert not adapter
            return error.message.decode(errors="replace")
        feeds = library.fr_adapter_feeds(adapter, ctypes.byref(count))[: count.value]
        tensors = {feed.name: describe(ctypes.c_void_p(feed.value)) for feed in feeds}
        library.fr_adapter_destroy(adapter)
        return tensors

    return read


@pytest.fixture
def written(tmp_path):
    def write(**arrays):
        write_adapter(tmp_path / "a.onnx_adapter", **arrays)
        return (tmp_path / "a.onnx_adapter").read_bytes()

    return write


def test_it_reads_what_onnxruntime_writes(read, written):
    arrays = {
        "a": np.arange(6, dtype=np.float32).reshape(3, 2),
        "half": np.float16([[1, 2, 3]]),
        "empty": np.zeros((4, 0), np.float64),
        "scalar": np.array(7, np.int64),
    }
    expected = {name.encode(): (array.shape, array.tobytes()) for name, array in arrays.items()}
    assert read(written(**arrays)) == expected


def test_a_refusal_names_its_cause(read, written):
    good = written(w=np.zeros(5, np.float32))
    longer = good.replace(np.int64(5).tobytes(), np.int64(6).tobytes())
    assert read(longer) == "parameter 'w': float [6] takes 24 bytes, but has 20"
    assert read(written(w=np.array([True]))) == "parameter 'w': an adapter cannot hold bool"
    assert read(good[:40]) == "the adapter is damaged or cut short"
    assert read(b"") == read(good[4:]) == "this is not an .onnx_adapter file"


def test_a_damaged_file_is_refused_or_read_from_its_own_bytes(read, written):
    good = written(a=np.ones((2, 2), np.float32), b=np.ones(3, np.float16))
    for index in range(len(good)):
        for byte in 0, 13, 127, 255:
            damaged = good[:index] + bytes([byte]) + good[index + 1 :]
            result = read(damaged)
            assert isinstance(result, str) or all(data in damaged for _, data in result.values())
