"""`ferrule info`."""

import json

import onnx
import pytest

GRAPH = """net (float[batch, 3, ?] x, seq(int64[]) items, float[1] w) => (float[] y)
           <float[1] w = {2}> { a = Relu(x)  b = Relu(a)  y = org.example.Unheard(b, w) }"""


@pytest.fixture
def model(parse_model):
    model = parse_model(GRAPH)
    model.opset_import.append(onnx.helper.make_opsetid("org.example", 1))
    model.producer_name, model.producer_version = "maker", "1.2"
    onnx.helper.set_model_props(model, {"labels": "cat dog"})
    return model


def test_text_describes_even_a_model_that_cannot_run(run_ferrule, save_model, model):
    save_model(model)
    assert run_ferrule("info", "m.onnx").stdout.splitlines() == [
        "Model",
        "  producer     maker 1.2",
        "  graph        net",
        "  IR version   10",
        "  opsets       ai.onnx 21, ai.onnx.ml 3, org.example 1",
        "",
        "Inputs",
        "  x      float[batch,3,?]",
        "  items  seq(tensor(int64))",
        "",
        "Inputs with a default",
        "  w  float[1]",
        "",
        "Outputs",
        "  y  tensor(float)",
        "",
        "Metadata",
        "  labels  cat dog",
        "",
        "Operators (3 nodes)",
        "      2  Relu",
        "      1  org.example.Unheard",
    ]


def test_json_has_the_same_facts(run_ferrule, save_model, model):
    save_model(model)
    info = json.loads(run_ferrule("info", "m.onnx", "--json").stdout)
    assert info["inputs"][0] == {"name": "x", "type": "tensor(float)", "shape": ["batch", 3, None]}
    assert info["outputs"] == [{"name": "y", "type": "tensor(float)", "shape": None}]
    assert (info["metadata"], info["model_version"]) == ({"labels": "cat dog"}, None)
    assert info["opsets"][0] == {"domain": "", "version": 21}
    assert info["operators"][0] == {"domain": "", "name": "Relu", "count": 2}


def test_text_from_the_model_stays_text(run_ferrule, save_model, model):
    text = 'é"\\\n\x1b[2J\x9b\u202e🙂'
    model.graph.name = model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = text
    onnx.helper.set_model_props(model, {text: text})
    save_model(model)
    assert run_ferrule("info", "m.onnx").stdout.count('é"\\\\n\\x1b[2J\\u009b\\u202e🙂') == 4
    document = run_ferrule("info", "m.onnx", "--json").stdout
    assert document.strip().isprintable()
    assert json.loads(document)["metadata"] == {text: text}


@pytest.mark.parametrize(
    "raw", [b"\xff\xfe\xfd", b"\xed\xa0\x80", b"\xe0\x80\x80", b"\xf0\x9f\x99"]
)
def test_bytes_that_are_not_utf8_are_replaced(run_ferrule, tmp_path, model, raw):
    model.graph.name = "???"
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString().replace(b"???", raw))
    assert "".join(f"\\x{byte:02x}" for byte in raw) in run_ferrule("info", "m.onnx").stdout
    assert json.loads(run_ferrule("info", "m.onnx", "--json").stdout)["graph_name"] == "\ufffd" * 3


def test_a_long_value_is_cut_between_characters(run_ferrule, save_model, model):
    onnx.helper.set_model_props(model, {"character": "字" * 1000})
    save_model(model)
    assert f" {'字' * 53}... (3000 bytes" in run_ferrule("info", "m.onnx").stdout
