"""Initializers and data files that the caller supplies from memory."""

import numpy as np
import pytest

import ferrule
from tests.formats.building import X, branch, load, model, node, port, save_as_ort, tensor
from tests.formats.test_external_data import external


def adding(method="add_initializer", **arrays):
    options = ferrule.SessionOptions()
    for name, array in arrays.items():
        value = ferrule.OrtValue.ortvalue_from_numpy(array)
        getattr(options, method)(
            *((name, value) if method == "add_initializer" else ([name], [value]))
        )
    return options


def returning(constant):
    return model([node("Identity", "w", "y")], "", "y", [constant])


def result(source, options, **feeds):
    return load(source, options).run(None, feeds)[0]


@pytest.mark.parametrize("count", [3, 5000])
@pytest.mark.parametrize("dtype", [np.float32, np.int64, bool])
def test_the_session_keeps_a_copy(count, dtype):
    added = np.ones(count, dtype)
    session = load(returning(tensor("w", np.zeros(count), dtype)), adding(w=added))
    added[:] = 0
    np.testing.assert_array_equal(session.run(None, {})[0], np.ones(count, dtype), strict=True)


@pytest.mark.parametrize("method", ["add_initializer", "add_external_initializers"])
def test_a_replaced_file_is_not_opened(method):
    assert (
        result(returning(external("w", "missing.bin")), adding(method, w=X)).tolist() == X.tolist()
    )


def test_constant_nodes_subgraphs_defaults_and_ort_files(tmp_path):
    zeros = tensor("w", [0, 0, 0])
    taken = branch([node("Identity", "w", "t")], "t", [zeros])
    sources = [
        model([node("Constant", "", "w", value=zeros), node("Identity", "w", "y")], ""),
        model(
            [node("If", "c", "y", then_branch=taken, else_branch=taken)],
            "",
            "y",
            [tensor("c", True, bool)],
        ),
        model([node("Identity", "w", "y")], [port("w")], "y", [zeros]),
        save_as_ort(returning(zeros), tmp_path / "model.ort"),
    ]
    for source in sources:
        assert result(source, adding(w=X)).tolist() == X.tolist()


@pytest.mark.parametrize(
    ("added", "text"),
    [(X.astype(np.float64), r"double\[3\]"), (X[:2], r"float\[2\]"), (X[None], r"float\[1,3\]")],
)
def test_another_type_or_shape_is_refused(added, text):
    with pytest.raises(ferrule.Fail, match=rf"'w' is float\[3\], but the one added is {text}"):
        load(returning(tensor("w", X)), adding(w=added))


def test_an_unknown_name():
    source = returning(tensor("w", X))
    assert result(source, adding(other=2 * X)).tolist() == X.tolist()
    with pytest.raises(ferrule.Fail, match=r"'other' is to be replaced, but the model has none"):
        load(source, adding("add_external_initializers", other=X))


@pytest.mark.parametrize(
    ("location", "name"), [("d.bin", "d.bin"), ("./d.bin", "d.bin"), ("d.bin", "./d.bin")]
)
def test_a_file_in_memory(location, name):
    weights = np.arange(1000, dtype=np.float32)
    contents = bytearray(b"pad" + weights.tobytes())
    options = ferrule.SessionOptions()
    options.add_external_initializers_from_files_in_memory([name], [contents], [len(contents)])
    session = load(returning(external("w", location, [1000], offset=3)), options)
    contents[:] = bytes(len(contents))
    np.testing.assert_array_equal(session.run(None, {})[0], weights)
    with pytest.raises(ferrule.Fail, match="the file has only 4003"):
        load(returning(external("w", location, [1000], offset=4)), options)
