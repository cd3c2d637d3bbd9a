"""Files that are missing, damaged or something else."""

import bz2
import gzip
import io
import lzma
import os
import pickle
import random
import tarfile
import threading
import zipfile

import numpy as np
import onnx
import pytest
from google.protobuf import json_format, text_format

import ferrule
from tests.formats.building import X, load, model, node, run, save_as_ort, tensor, varied_model

MODEL = model([node("Add", "x w", "y")], constants=[tensor("w", [1, 1, 1])])
CONTENTS = MODEL.SerializeToString()

ERRORS = (
    ferrule.Fail,
    ferrule.InvalidArgument,
    ferrule.InvalidGraph,
    ferrule.InvalidProtobuf,
    ferrule.NotImplemented,
    ferrule.RuntimeException,
)


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def zipped(name, contents):
    def write(file):
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(name, contents)

    return written(write)


LOOK_ALIKES = {
    "Git LFS pointer.*git lfs pull": b"version https://git-lfs.github.com/spec/v1\nsize 9\n",
    "HTML": b"\xef\xbb\xbf\n <!DOCTYPE html><title>404</title>",
    "JSON": b'{"error": "Entry not found"}',
    "plain text": "Entrée introuvable\n".encode(),
    "PyTorch checkpoint.*torch.onnx.export": zipped("archive/data.pkl", pickle.dumps({})),
    "PyTorch checkpoint": pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2),
    "Python pickle": pickle.dumps({"weights": [1.0]}),
    "safetensors": (40).to_bytes(8, "little") + b'{"w":{"dtype":"F32","shape":[1]}}'.ljust(44),
    "GGUF": b"GGUF\3\0\0\0" + bytes(16),
    "TensorFlow Lite": b"\x1c\0\0\0TFL3" + bytes(24),
    "HDF5": b"\x89HDF\r\n\x1a\n" + bytes(8),
    "Keras": zipped("metadata.json", '{"keras_version": "3.0.0"}'),
    "OpenVINO": b'<?xml version="1.0"?>\n<net name="model" version="11">',
    "zip archive; unpack": zipped("m.onnx", CONTENTS),
    "gzip": gzip.compress(CONTENTS, mtime=0),
    "bzip2": bz2.compress(CONTENTS),
    "xz": lzma.compress(CONTENTS),
    "tar": tarfile.TarInfo("m.onnx").tobuf(),
    "NumPy .npy": written(lambda file: np.save(file, X)),
    "NumPy .npz": written(lambda file: np.savez(file, x=X)),
    "TensorProto": tensor("x", X).SerializeToString(),
    "ONNX written as text": text_format.MessageToString(MODEL).encode(),
    "ONNX written as text; load": json_format.MessageToJson(MODEL).encode(),
    "ONNX written as text; load it": onnx.printer.to_text(MODEL).encode(),
}


@pytest.mark.parametrize("verdict", LOOK_ALIKES)
def test_other_kinds_of_file_are_named(tmp_path, verdict):
    path = tmp_path / "m.onnx"
    path.write_bytes(LOOK_ALIKES[verdict])
    with pytest.raises(
        ferrule.InvalidProtobuf, match=f"m.onnx.*looks like.* {verdict}|\\({verdict}"
    ):
        load(path)


def test_unknown_bytes_are_shown():
    with pytest.raises(ferrule.InvalidProtobuf, match="starts with the bytes 00 01 fe"):
        load(b"\0\1\xfe")


def test_missing_file(tmp_path):
    with pytest.raises(ferrule.NoSuchFile, match=r"absent.onnx.*No such file"):
        load(tmp_path / "absent.onnx")


def test_directory(tmp_path):
    with pytest.raises(ferrule.InvalidProtobuf, match="is a directory"):
        load(tmp_path)


def test_file_that_cannot_be_opened(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(ferrule.Fail, match=r"cannot open.*symbolic link"):
        load(tmp_path / "loop")


def test_empty_model(tmp_path):
    (tmp_path / "m.onnx").touch()
    with pytest.raises(ferrule.InvalidArgument, match=r"m.onnx.*empty"):
        load(tmp_path / "m.onnx")
    with pytest.raises(ferrule.InvalidArgument, match="empty"):
        load(b"")


def test_model_from_a_pipe(tmp_path):
    weights = np.arange(100_000, dtype=np.float32)
    contents = model([], "", "w", [tensor("w", weights)]).SerializeToString()
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[contents], daemon=True)
    writer.start()
    assert run(tmp_path / "pipe") == [weights.tolist()]
    writer.join()


def test_cut_off_model_says_how_much_is_missing():
    with pytest.raises(ferrule.InvalidProtobuf, match=r"cut off after 40 bytes of at least \d\d"):
        load(CONTENTS[:40])


def test_every_prefix_of_a_model_is_called_cut_off():
    contents = model([node("Abs", "x", "y")], opsets=[("", 21)]).SerializeToString()
    for size in range(1, len(contents)):
        with pytest.raises(ERRORS, match="cut off"):
            load(contents[:size])


@pytest.fixture(scope="module", params=["onnx", "ort"])
def varied(request, tmp_path_factory):
    if request.param == "onnx":
        return varied_model().SerializeToString()
    return save_as_ort(varied_model(), tmp_path_factory.mktemp("ort") / "m.ort").read_bytes()


def loads(contents):
    options = ferrule.SessionOptions()
    options.log_severity_level = 4
    try:
        load(contents, options)
    except ERRORS:
        return False
    return True


def test_prefix_fails_or_has_lost_nothing_that_matters(varied):
    expected = run(varied, flag=np.array(True))
    for size in range(len(varied)):
        if loads(varied[:size]):
            assert run(varied[:size], flag=np.array(True)) == expected


def test_changed_bytes_never_crash_the_reader(varied):
    rng = random.Random(0)
    outcomes = set()
    for _ in range(3000):
        changed = bytearray(varied)
        for _ in range(rng.randint(1, 4)):
            place = rng.randrange(len(changed))
            flipped = changed[place] ^ 1 << rng.randrange(8)
            changed[place] = rng.choice([0, 1, 0x7F, 0xFF, flipped, rng.randrange(256)])
        outcomes.add(loads(bytes(changed)))
    assert outcomes == {True, False}
