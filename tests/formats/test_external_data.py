"""Weights in other files, which must stay inside the model's folder."""

import os

import numpy as np
import onnx
import pytest
from onnx import TensorProto

import ferrule
from tests.formats.building import X, branch, load, model, node, run, tensor

DATA = X.tobytes()


def external(name, location, dims=(3,), dtype=TensorProto.FLOAT, **entries):
    constant = TensorProto(name=name, data_type=dtype, dims=dims)
    constant.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        constant.external_data.add(key=key, value=str(value))
    return constant


def write(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents)
    return path


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))
    return path


def model_bytes(location, **entries):
    return model([], "", "w", [external("w", location, **entries)]).SerializeToString()


@pytest.mark.parametrize("one_file", [True, False])
def test_files_that_onnx_writes(tmp_path, one_file):
    weights = np.arange(1000, dtype=np.float32)
    taken = branch([node("Add", "a c", "t")], "t", [tensor("c", 2 * weights)])
    nodes = [
        node("Constant", "", "b", value=tensor("b", 3 * weights)),
        node("If", "true", "d", then_branch=taken, else_branch=branch([], "a")),
        node("Add", "b d", "y"),
    ]
    onnx.save(
        model(nodes, "", "y", [tensor("true", True, bool), tensor("a", weights)]),
        tmp_path / "m.onnx",
        save_as_external_data=True,
        all_tensors_to_one_file=one_file,
        size_threshold=0,
        convert_attribute=True,
    )
    assert (tmp_path / "m.onnx").stat().st_size < weights.nbytes
    assert run(tmp_path / "m.onnx") == [(6 * weights).tolist()]


@pytest.mark.parametrize("location", ["data/w", "./data//w", "data/../data/w"])
def test_locations_are_relative_to_the_model(tmp_path, monkeypatch, location):
    write(tmp_path / "data/w", b"odd" + DATA + b"more")
    write(tmp_path / "m.onnx", model_bytes(location, offset=3))
    monkeypatch.chdir(tmp_path)
    assert run("m.onnx") == [X.tolist()]
    monkeypatch.chdir("data")
    assert run("../m.onnx") == [X.tolist()]


def test_offset_beyond_32_bits(tmp_path):
    with open(tmp_path / "w", "wb") as sparse_file:
        sparse_file.seek(2**32 + 8)
        sparse_file.write(DATA)
    path = write(tmp_path / "m.onnx", model_bytes("w", offset=2**32 + 8, length=12))
    assert run(path) == [X.tolist()]


def test_session_outlives_changes_to_the_files(tmp_path):
    weights = np.arange(5000, dtype=np.float32)
    data = write(tmp_path / "w", weights.tobytes())
    path = write(tmp_path / "m.onnx", model_bytes("w", dims=[5000]))
    session = load(path)
    data.write_bytes(b"")
    path.write_bytes(b"")
    np.testing.assert_array_equal(session.run(None, {})[0], weights)


def with_folder(folder):
    options = ferrule.SessionOptions()
    key = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(key, str(folder))
    return options


def test_model_given_as_bytes_needs_a_folder(tmp_path, monkeypatch):
    write(tmp_path / "w", DATA)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ferrule.Fail, match="external_data_folder"):
        load(model_bytes("w"))
    assert load(model_bytes("w"), with_folder(tmp_path)).run(None, {})[0].tolist() == X.tolist()


def test_hugging_face_cache(tmp_path):
    snapshot = tmp_path / "snapshots/revision/onnx"
    link(snapshot / "w", write(tmp_path / "blobs/1", DATA))
    path = link(snapshot / "m.onnx", write(tmp_path / "blobs/2", model_bytes("w")))
    assert run(path) == [X.tolist()]
    assert load(model_bytes("w"), with_folder(snapshot)).run(None, {})[0].tolist() == X.tolist()


def test_links_to_the_folder_or_to_both_files(tmp_path):
    data, path = write(tmp_path / "a/w", DATA), write(tmp_path / "a/m.onnx", model_bytes("w"))
    assert run(link(tmp_path / "b", tmp_path / "a") / "m.onnx") == [X.tolist()]
    link(tmp_path / "c/w", data)
    assert run(link(tmp_path / "c/m.onnx", path)) == [X.tolist()]


@pytest.mark.parametrize(
    "location", ["../model-2/w", "sub/../../model-2/w", "{outside}", "file", "folder/w", "", "w\0"]
)
def test_data_outside_the_folder_is_refused(tmp_path, location):
    outside = write(tmp_path / "model-2/w", DATA)
    write(tmp_path / "model/w", DATA)
    link(tmp_path / "model/file", outside)
    link(tmp_path / "model/folder", outside.parent)
    path = write(tmp_path / "model/m.onnx", model_bytes(location.format(outside=outside)))
    with pytest.raises(ferrule.Fail, match="the model's folder"):
        load(path)


@pytest.mark.parametrize(
    ("location", "entries", "message"),
    [
        ("absent", {}, "external data 'absent'.*No such file"),
        ("pipe", {}, "not a regular file"),
        ("w", {"offset": 1}, "12 bytes are needed at offset 1, but the file has only 12"),
        ("w", {"offset": 2**63 - 1}, "the file has only 12"),
        ("w", {"offset": 2**64}, "offset must be a number"),
        ("w", {"offset": -4}, "offset must be a number of bytes, but is '-4'"),
        ("w", {"length": 8}, "needs 12 bytes, but its length is 8"),
    ],
)
def test_data_that_is_not_there(tmp_path, location, entries, message):
    write(tmp_path / "w", DATA)
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ferrule.Fail, match=f"initializer 'w'.*{message}"):
        load(write(tmp_path / "m.onnx", model_bytes(location, **entries)))


def test_git_lfs_pointer_in_place_of_the_data(tmp_path):
    write(tmp_path / "w", b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n")
    with pytest.raises(ferrule.Fail, match=r"external data 'w'.*Git LFS pointer"):
        load(write(tmp_path / "m.onnx", model_bytes("w")))


def test_describing_a_model_needs_no_data(run_ferrule, tmp_path):
    write(tmp_path / "m.onnx", model_bytes("absent"))
    assert "Outputs" in run_ferrule("info", "m.onnx").stdout
