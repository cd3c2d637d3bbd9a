"""Files that onnxruntime saved in its own format."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper

import ferrule
from tests.formats.building import X, load, model, node, run, save_as_ort, tensor, varied_model


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    return save_as_ort(varied_model(), tmp_path_factory.mktemp("ort") / "m.ort")


@pytest.mark.parametrize("level", ["ORT_DISABLE_ALL", "ORT_ENABLE_EXTENDED"])
@pytest.mark.parametrize(
    ("flag", "expected"), [(True, [[11], [19], [133]]), (False, [[2], [-4], [106]])]
)
def test_answers_as_the_onnx_file_does(tmp_path, level, flag, expected):
    path = save_as_ort(varied_model(), tmp_path / "m.ort", level)
    for source in (varied_model(), path):
        assert run(source, flag=np.array(flag)) == [expected, ["a", "bc"]]


def test_recognised_by_content(varied, tmp_path):
    expected = run(varied, flag=np.array(True))
    (tmp_path / "m.onnx").write_bytes(varied.read_bytes())
    (tmp_path / "m.ort").write_bytes(varied_model().SerializeToString())
    for source in (varied.read_bytes(), tmp_path / "m.onnx", tmp_path / "m.ort"):
        assert run(source, flag=np.array(True)) == expected


def test_description_is_onnxruntimes(varied):
    def description(session):
        meta = session.get_modelmeta()
        inputs = [(port.name, port.type, port.shape) for port in session.get_inputs()]
        outputs = [(port.name, port.type) for port in session.get_outputs()]
        return inputs, outputs, meta.custom_metadata_map, meta.version, meta.producer_name

    assert description(load(varied)) == description(load(varied, engine=onnxruntime))


def test_each_node_keeps_the_version_of_its_operator(tmp_path):
    nodes = [node("Unsqueeze", "x", "a", axes=[0]), node("Clip", "a", "y", min=0.0, max=2.0)]
    assert run(save_as_ort(model(nodes, opsets=[("", 9)]), tmp_path / "m.ort")) == [[[1, 0, 2]]]


def test_overridable_initializer(tmp_path):
    source = model([node("Add", "x w", "y")], "x w", "y", [tensor("w", [1, 1, 1])])
    path = save_as_ort(source, tmp_path / "m.ort")
    assert run(path) == [[2, -1, 4]]
    assert run(path, w=X) == [[2, -4, 6]]


def test_tensor_attribute(tmp_path):
    fill = node("ConstantOfShape", "shape", "y", value=tensor("", [7], np.int32))
    source = model([fill], "", "y", [tensor("shape", [2], np.int64)])
    assert run(save_as_ort(source, tmp_path / "m.ort")) == [[7, 7]]


def test_lists_of_floats_and_strings_and_container_types(tmp_path):
    nodes = [
        node("Scaler", "x", "s", domain="ai.onnx.ml", offset=[1.0, 0.0], scale=[2.0, 4.0]),
        node("ZipMap", "s", "y", domain="ai.onnx.ml", classlabels_strings=["a", "b"]),
    ]
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 2])]
    source = model(nodes, inputs, opsets=[("", 21), ("ai.onnx.ml", 1)])
    session = load(save_as_ort(source, tmp_path / "m.ort"))
    assert session.get_outputs()[0].type == "seq(map(string,tensor(float)))"
    assert session.run(None, {"x": X[None, :2]}) == [[{"a": 0, "b": -8}]]


def test_cut_off_file(varied):
    contents = varied.read_bytes()
    with pytest.raises(ferrule.Fail, match=r"ORT format.*cut off or damaged"):
        load(contents[: len(contents) // 2])
