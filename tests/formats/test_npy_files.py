"""NumPy's files, read and written by the command around a model that returns its input."""

import io

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from tests.formats.building import model, port


def saved(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def with_header(text, data=b""):
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text.encode() + data


@pytest.fixture
def echo(run_ferrule, tmp_path):
    """Returns the bytes of the output file, or the error if `status` is not 0."""

    def echo(contents, dtype=TensorProto.FLOAT, status=0):
        onnx.save(model([], [port("x", dtype, None)], "x"), tmp_path / "m.onnx")
        (tmp_path / "in.npy").write_bytes(contents)
        result = run_ferrule("run", "m.onnx", "x=in.npy", "-o", "out", status=status)
        return result.stderr if status else (tmp_path / "out/x.npy").read_bytes()

    return echo


def assert_holds(contents, expected):
    np.testing.assert_array_equal(np.load(io.BytesIO(contents)), expected, strict=True)
    assert (len(contents) - expected.nbytes) % 64 == 0


@pytest.mark.parametrize("layout", ["<C", ">C", "<F", ">F"])
@pytest.mark.parametrize(
    "code", ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
)
def test_types_and_layouts(echo, code, layout):
    numbers = np.random.default_rng(0).integers(0, 3, (2, 3, 4)) * 41
    array = (numbers + 1j if code[0] == "c" else numbers).astype(code)
    stored = array.astype(array.dtype.newbyteorder(layout[0]), order=layout[1])
    assert_holds(echo(saved(stored), helper.np_dtype_to_tensor_dtype(array.dtype)), array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (5,), (0,), (2, 0, 3), (1,) * 12])
def test_versions_and_shapes(echo, version, shape):
    array = np.random.default_rng(0).random(shape, np.float32)
    assert_holds(echo(saved(array, version)), array)


@pytest.mark.parametrize("layout", ["<C", ">F"])
def test_unicode_strings(echo, layout):
    array = np.array([["", "é€😀"], ["a\0b", "plain"]])
    stored = array.astype(array.dtype.newbyteorder(layout[0]), order=layout[1])
    assert_holds(echo(saved(stored), TensorProto.STRING), array)


def test_byte_strings_become_text_if_they_are_utf8(echo):
    text = np.array(["full", "é"])
    assert_holds(echo(saved(np.char.encode(text)), TensorProto.STRING), text)
    for malformed in (b"\xff", b"\xc0\x80", b"\xed\xa0\x80", b"\xe2\x82"):
        array = np.array([malformed, b"a"])
        assert_holds(echo(saved(array), TensorProto.STRING), array)


@pytest.mark.parametrize(
    "text",
    [
        "{'descr': '<f4', 'fortran_order': False, 'shape': (1L, 2L), }\n",
        '{"shape":(1,2),"fortran_order":False,"descr":"=f4"}',
    ],
    ids=["Python 2", "another writer"],
)
def test_other_spellings_of_the_header(echo, text):
    array = np.array([[1, 2]], np.float32)
    assert_holds(echo(with_header(text, array.tobytes())), array)


def shaped(shape, descr="<f4"):
    return with_header(f"{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}}}")


BAD_FILES = {
    "pickled Python objects": saved(np.array(["a", None], object)),
    "structured array": saved(np.zeros(2, [("a", "f4")])),
    "type '<M8[s]' is none of ONNX's": saved(np.zeros(2, "M8[s]")),
    "bfloat16": shaped((2,), "<V2"),
    "such as .npz": b"PK\3\4" + bytes(30),
    "looks like plain text": b"1.0,2.0\n",
    "it is empty": b"",
    "version 9": b"\x93NUMPY\x09\0" + bytes(10),
    "cut off in its header": saved(np.zeros(2))[:30],
    "float[4] needs 16 bytes after the header, but there are 15": saved(np.zeros(4, "f4"))[:-1],
    "but there are 0": shaped((2**40,)),
    "overflows": shaped((2**40, 2**40)),
    "rank 13": shaped((1,) * 13),
    "header is damaged": shaped((-1,)),
    "not valid Unicode": shaped((), "<U1") + b"\xff" * 4,
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_bad_files(echo, message):
    error = echo(BAD_FILES[message], status=1)
    assert "in.npy" in error
    assert message in error


@pytest.mark.parametrize(
    ("constant", "message"),
    [
        (
            helper.make_tensor("x", TensorProto.BFLOAT16, [1], [1.0]),
            "cannot hold the type bfloat16",
        ),
        (TensorProto(name="x", data_type=8, string_data=[b"a\0"]), "ends in a zero byte"),
    ],
    ids=["type", "string"],
)
def test_failed_save_leaves_the_old_file(run_ferrule, tmp_path, constant, message):
    onnx.save(model([], "", "x", [constant]), tmp_path / "m.onnx")
    (tmp_path / "x.npy").write_bytes(b"old")
    assert message in run_ferrule("run", "m.onnx", "-o", ".", status=1).stderr
    assert (tmp_path / "x.npy").read_bytes() == b"old"


def test_saving_keeps_links_and_permissions(echo, tmp_path):
    target = tmp_path / "out/target"
    target.parent.mkdir()
    target.touch(0o600)
    (tmp_path / "out/x.npy").symlink_to("target")
    assert echo(saved(np.float32([1]))) == target.read_bytes()
    assert target.stat().st_mode & 0o777 == 0o600
    assert sorted(path.name for path in target.parent.iterdir()) == ["target", "x.npy"]
