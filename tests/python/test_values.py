"""Values of every kind cross into the library and back."""

import subprocess
import sys
from types import MappingProxyType

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

import ferrule

NUMERIC = sorted(helper.get_all_tensor_dtypes() - {TensorProto.STRING})
FLOATS = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
STRINGS = helper.make_tensor_type_proto(TensorProto.STRING, None)


def echo(session, value):
    (result,) = session.run(None, {"x": value})
    return result


@pytest.mark.parametrize("code", NUMERIC, ids=TensorProto.DataType.Name)
def test_every_element_type_and_shape_comes_back(identity, code):
    session = identity(helper.make_tensor_type_proto(code, None))
    dtype = helper.tensor_dtype_to_np_dtype(code)
    for shape in (), (0,), (2, 0, 3), (2, 3):
        array = np.resize([1, 0, -1, 2], shape).astype(dtype)
        result = echo(session, array)
        assert (result.dtype, result.shape, result.tobytes()) == (dtype, shape, array.tobytes())


def unaligned(array):
    copy = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    copy[...] = array
    assert not copy.flags.aligned
    return copy


LAYOUTS = {
    "transposed": np.transpose,
    "strided": lambda array: array[::-1, ::2],
    "broadcast": lambda array: np.broadcast_to(array[0], (5, 4)),
    "byte-swapped": lambda array: array.astype(array.dtype.newbyteorder()),
    "unaligned": unaligned,
    "read-only": lambda array: np.frombuffer(array.tobytes(), array.dtype),
    "subclass": lambda array: array.view(np.memmap),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_memory_layout_is_read(identity, layout):
    array = layout(np.arange(12, dtype=np.float32).reshape(3, 4))
    assert echo(identity(FLOATS), array).tolist() == array.tolist()


def test_long_long_is_int64(identity):
    session = identity(helper.make_tensor_type_proto(TensorProto.INT64, None))
    assert echo(session, np.array([-(2**40)], np.longlong)).tolist() == [-(2**40)]


def test_stray_high_bits_of_a_narrow_type_are_dropped(identity):
    array = np.int8([-1, -8, 7]).view(ml_dtypes.int4)
    result = echo(identity(helper.make_tensor_type_proto(TensorProto.INT4, None)), array)
    assert result.tobytes() == b"\x0f\x08\x07"


def test_a_list_takes_the_declared_type(identity):
    result = echo(identity(helper.make_tensor_type_proto(TensorProto.INT32, None)), [[1.7, -2]])
    assert (result.dtype, result.tolist()) == (np.int32, [[1, -2]])


def test_a_scalar_input_takes_a_vector_of_one(load):
    session = load("g (int64 x) => (int64 y) { y = Neg(x) }")
    assert echo(session, np.int64([3])).item() == -3


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (np.array([["a", "ñ"], ["", "漢字"]]).T, [["a", ""], ["ñ", "漢字"]]),
        (np.array(["a\0b", 12, b"raw"], object), ["a\0b", "12", "raw"]),
        (np.array([b"full", b"\xff"]), ["full", "\ufffd"]),
        (np.array(["new"], np.dtypes.StringDType()), ["new"]),
        (np.array("alone"), "alone"),
        (np.empty((2, 0), object), [[], []]),
        ([["a"], ["bc"]], [["a"], ["bc"]]),
    ],
)
def test_strings_come_back_as_objects(identity, value, expected):
    result = echo(identity(STRINGS), value)
    assert (result.dtype, result.tolist()) == (object, expected)


@pytest.mark.parametrize("items", [[], [np.float32([1, 2]), np.float32([[3]]).T, np.float32([])]])
def test_a_sequence_is_a_list(identity, items):
    result = echo(identity(helper.make_sequence_type_proto(FLOATS)), items)
    assert [item.tolist() for item in result] == [item.tolist() for item in items]


def test_a_sequence_holds_one_type(identity):
    with pytest.raises(ferrule.InvalidArgument, match="double"):
        echo(identity(helper.make_sequence_type_proto(FLOATS)), [np.float32([1]), np.ones(1)])


@pytest.mark.parametrize(
    ("key_type", "value_type", "value"),
    [
        (TensorProto.STRING, FLOATS, {"b": 0.5, "a": 2.0}),
        (TensorProto.INT64, STRINGS, {7: "seven", -1: ""}),
        (TensorProto.INT64, FLOATS, {}),
    ],
)
def test_a_map_is_a_dict(identity, key_type, value_type, value):
    map_type = helper.make_map_type_proto(key_type, value_type)
    assert echo(identity(map_type), value) == value
    assert echo(identity(map_type), [value]) == value
    assert echo(identity(helper.make_sequence_type_proto(map_type)), [value] * 2) == [value] * 2


def test_an_empty_optional_is_none_or_left_out(identity):
    session = identity(helper.make_optional_type_proto(FLOATS))
    assert session.run(None, {}) == session.run(None, {"x": None}) == [None]
    assert echo(session, np.float32([4])).tolist() == [4]


@pytest.mark.parametrize(
    ("names", "expected"), [(None, [3, -1]), ([], [3, -1]), (("neg", "sum", "neg"), [-1, 3, -1])]
)
def test_outputs_come_in_the_order_asked(adder, names, expected):
    feed = MappingProxyType({"b": [[2, 2]], "a": [[1, 1]]})
    assert [output[0, 0] for output in adder.run(names, feed)] == expected


def test_importing_the_package_imports_neither_ml_dtypes_nor_onnx():
    script = "import sys, ferrule; print({'ml_dtypes', 'onnx'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
