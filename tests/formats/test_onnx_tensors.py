"""Every way in which an ONNX file can hold a constant."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import ferrule
from tests.formats.building import load, model, node, run, sparse, tensor, value_of

NUMERIC_TYPES = [
    name for name, number in TensorProto.DataType.items() if number not in (0, TensorProto.STRING)
]


def sample(type_name, count):
    """Uses all the bits of the type, but holds no NaN."""
    dtype = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, type_name))
    bits = 1 if type_name == "BOOL" else {"4": 4, "2": 2}.get(dtype.name.strip("uintfloa")[:1], 8)
    raw = np.random.default_rng(count).integers(0, 2**bits, count * dtype.itemsize, np.uint8)
    values = raw.view(dtype)
    with np.errstate(invalid="ignore"):
        values[values != values] = 1
    return values


def assert_same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


@pytest.mark.parametrize("seed", range(5))
def test_long_lists_whose_items_differ_in_length(seed):
    rng = np.random.default_rng(seed)
    ints = (rng.integers(-1, 200, 3000) << rng.choice([0, 0, 0, 7, 14, 40], 3000)).tolist()
    floats = rng.random(3000, np.float32).tolist()
    strings = ["J" * length for length in rng.choice([0, 1, 9, 127, 128], 3000)]
    nodes = [
        node("Constant", "", "a", value_ints=ints),
        node("Constant", "", "b", value_floats=floats),
        node("Constant", "", "c", value_strings=strings),
    ]
    assert run(model(nodes, "", "a b c")) == [ints, floats, strings]


@pytest.mark.parametrize("count", [0, 1, 7, 2051])
@pytest.mark.parametrize("type_name", NUMERIC_TYPES)
def test_raw_data(type_name, count):
    values = sample(type_name, count)
    assert_same(value_of(numpy_helper.from_array(values, "w")), values)


@pytest.mark.parametrize("count", [1, 7, 2051])
@pytest.mark.parametrize("type_name", NUMERIC_TYPES)
def test_typed_lists(type_name, count):
    constant = helper.make_tensor(
        "w", getattr(TensorProto, type_name), [count], sample(type_name, count)
    )
    assert not constant.raw_data
    assert_same(value_of(constant), numpy_helper.to_array(constant))


@pytest.mark.parametrize("padding", range(8))
def test_large_weights_at_every_alignment(padding):
    values = np.arange(300, dtype=np.float64)
    name = "w" * (1 + padding)
    added = model([node("Add", f"{name} {name}", "y")], "", "y", [tensor(name, values, np.float64)])
    assert run(added) == [(2 * values).tolist()]


def test_strings():
    words = np.array([["", "é"], ["a\0b", "long" * 100]], object)
    constant = TensorProto(name="w", data_type=TensorProto.STRING, dims=[2, 2])
    constant.string_data.extend(word.encode() for word in words.flat)
    assert value_of(constant).tolist() == words.tolist()


def test_any_nonzero_byte_is_true():
    constant = helper.make_tensor("w", TensorProto.BOOL, [3], bytes([0, 2, 255]), raw=True)
    assert value_of(constant).view(np.uint8).tolist() == [0, 1, 1]


def field(number, payload):
    assert len(payload) < 128
    return bytes([number << 3 | 2, len(payload)]) + payload


ONE, TWO = np.float32(1).tobytes(), np.float32(2).tobytes()


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (b"\x08\x02\x10\x01" + b"\x25" + ONE + b"\x25" + TWO, [1, 2]),
        (b"\x08\x03\x10\x01" + field(4, ONE) + b"\x25" + TWO + field(4, ONE), [1, 2, 1]),
        (field(1, b"\x02\x01") + b"\x10\x07" + b"\x38\x05" + field(7, b"\x06"), [[5], [6]]),
        (b"\x10\x07\x38\x05" + b"\xf8\x07\x01" + b"\xf9\x07" + bytes(8), 5),
    ],
    ids=["unpacked", "several runs", "packed dims", "unknown fields"],
)
def test_encodings_that_onnx_does_not_write(fields, expected):
    graph = field(5, fields + field(8, b"w")) + field(12, field(1, b"w"))
    assert run(b"\x08\x0a" + field(7, graph) + field(8, b"\x10\x15")) == [expected]


@pytest.mark.parametrize(
    ("attribute", "expected"),
    [
        ({"value": tensor("", [[1, 2]], np.int16)}, np.array([[1, 2]], np.int16)),
        ({"value_int": -3}, np.array(-3, np.int64)),
        ({"value_ints": [4, -(2**63)]}, np.array([4, -(2**63)], np.int64)),
        ({"value": 7}, np.array(7, np.int64)),
        ({"value_float": 0.5}, np.array(0.5, np.float32)),
        ({"value_floats": [0.5, 2.0]}, np.array([0.5, 2], np.float32)),
        ({"value_string": "é"}, np.array("é", object)),
        ({"value_strings": ["a", ""]}, np.array(["a", ""], object)),
        ({"sparse_value": sparse("", [7], [1], [3])}, np.array([0, 7, 0], np.float32)),
    ],
    ids=lambda case: next(iter(case)) if isinstance(case, dict) else "",
)
def test_forms_of_constant(attribute, expected):
    [actual] = load(model([node("Constant", "", "y", **attribute)], "")).run(None, {})
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize(
    ("constant", "expected"),
    [
        (sparse("y", [5, 6], [1, 5], [2, 3]), [[0, 5, 0], [0, 0, 6]]),
        (sparse("y", [5, 6], [[0, 1], [1, 2]], [2, 3]), [[0, 5, 0], [0, 0, 6]]),
        (sparse("y", [], [], [2]), [0, 0]),
        (sparse("y", ["a"], [1], [2], object), ["", "a"]),
    ],
    ids=["positions", "coordinates", "no values", "strings"],
)
def test_sparse_initializers(constant, expected):
    assert run(model([], "", sparse_initializer=[constant])) == [expected]


@pytest.mark.parametrize(
    ("constant", "message"),
    [
        (sparse("y", [5], [6], [2, 3]), r"value 0 lies outside the shape \[2,3\]"),
        (sparse("y", [5], [-1], [2, 3]), "outside the shape"),
        (sparse("y", [5], [[0, 3]], [2, 3]), "outside the shape"),
        (sparse("y", [5, 6], [1], [2, 3]), r"must be int64\[2\] or int64\[2,2\]"),
        (sparse("y", [5], [1], [2**20, 2**20]), "over 2 GB"),
    ],
)
def test_bad_sparse_initializers(constant, message):
    with pytest.raises(ferrule.Fail, match=f"initializer 'y'.*{message}"):
        load(model([], "", sparse_initializer=[constant]))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dims": [2], "raw_data": bytes(7)}, r"float\[2\] needs 8 bytes, but the file has 7"),
        ({"dims": [2], "float_data": [1]}, "needs 2 numbers, but the file has 1"),
        ({"dims": [2], "int32_data": [1, 2]}, "needs 2 numbers, but the file has 0"),
        ({"dims": [2**40]}, "numbers, but the file has 0"),
        ({"dims": [2**40, 2**40]}, "overflows"),
        ({"dims": [-1]}, "negative size -1"),
        ({"dims": [1] * 13, "float_data": [1]}, "rank 13"),
        ({"dims": [2], "data_type": 8, "string_data": [b"a"]}, "needs 2 strings"),
        ({"data_type": 8, "raw_data": bytes(16)}, "strings cannot be stored as raw data"),
    ],
)
def test_elements_that_do_not_fit_the_shape(fields, message):
    with pytest.raises(ferrule.Fail, match=f"initializer 'w'.*{message}"):
        value_of(TensorProto(**{"name": "w", "data_type": TensorProto.FLOAT, **fields}))


def test_bad_initializer_that_nothing_uses_is_ignored():
    unused = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[2])
    assert run(model([node("Abs", "x", "y")], constants=[unused])) == [[1, 2, 3]]


def test_unknown_element_type_is_named():
    with pytest.raises(ferrule.Fail, match="unknown element type 99"):
        value_of(TensorProto(name="w", data_type=99))
