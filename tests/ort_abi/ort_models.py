"""The small models that the scenarios and the clients load."""

import numpy as np
import onnx
import onnxruntime

HEADER = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3]>'

GRAPHS = {
    "affine": """affine (float[N, 3] x, float[3] bias = {1, 2, 3})
        => (float[N, 3] y, int64[2] shape) {
        y = Add(x, bias)
        shape = Shape(x)
    }""",
    "weighted": "weighted (float[2] x) => (float[2] y) <float[2] w = {2, 3}> { y = Mul(x, w) }",
    "strings": "strings (string[?] x) => (string[?] y) { y = StringConcat(x, x) }",
    "narrow": """narrow (int4[4] x) => (float[4] wide, int4[4] y)
        <float one = {1}, float two = {2}> {
        wide = DequantizeLinear(x, one)
        y = QuantizeLinear <output_dtype = 22> (wide, two)
    }""",
    "containers": """containers
        (seq(float[]) items, map(string, float[]) table, optional(float[2]) maybe)
        => (seq(float[]) fewer, seq(map(int64, float[])) scores, bool has,
            optional(float[2]) nothing) {
        fewer = SequenceErase(items)
        row = ai.onnx.ml.DictVectorizer <string_vocabulary = ["a", "b"]> (table)
        scores = ai.onnx.ml.ZipMap <classlabels_int64s = [7, 3]> (row)
        has = OptionalHasElement(maybe)
        nothing = Optional <type = float[2]> ()
    }""",
    "unknown": "unknown (float[2] x) => (float[2] y) { y = Levitate(x) }",
}


def write_adapter(path, **parameters):
    adapter = onnxruntime.AdapterFormat()
    make_value = onnxruntime.OrtValue.ortvalue_from_numpy
    adapter.set_parameters({name: make_value(array) for name, array in parameters.items()})
    adapter.export_adapter(str(path))


def write_models(folder):
    models = {name: onnx.parser.parse_model(HEADER + graph) for name, graph in GRAPHS.items()}
    affine = models["affine"]
    affine.producer_name, affine.domain, affine.model_version = "a test", "org.example", 12
    affine.doc_string, affine.graph.doc_string = "Of the model", "Of the graph"
    affine.metadata_props.add(key="labels", value="cat,dog")
    affine.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"

    models["external"] = onnx.ModelProto.FromString(models["weighted"].SerializeToString())
    (weight,) = models["external"].graph.initializer
    weight.ClearField("float_data")
    weight.data_location = onnx.TensorProto.EXTERNAL
    weight.external_data.add(key="location", value="absent.bin")

    for name, model in models.items():
        (folder / f"{name}.onnx").write_bytes(model.SerializeToString())
    write_adapter(folder / "bias.onnx_adapter", bias=np.float32([10, 20, 30]))
    return folder
