"""Every operator of onnx.defs, at every version, takes each attribute and type of its schema."""

import functools
import re

import numpy as np
import onnx
import pytest
from harness import LEVELS, REFUSALS, describe, session
from onnx import AttributeProto, TensorProto, helper
from test_backend_suite import CASES, read_values

SCHEMAS = {
    f"{schema.name}-{schema.since_version}": schema
    for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda s: s.since_version)
    if schema.domain in ("", "ai.onnx.ml") and schema.name != "Constant"  # which the reader takes
}
NEWEST = {schema.name: schema for schema in SCHEMAS.values()}


def model_of(schema, node, inputs):
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
    imports = {"": 21, schema.domain: schema.since_version}
    return helper.make_model(
        helper.make_graph([node], "test", inputs, outputs),
        opset_imports=[helper.make_opsetid(*entry) for entry in imports.items()],
    )


# ---- Attributes ----


def graph(inputs, outputs):
    """Every output is the outer value x."""
    ports = helper.make_empty_tensor_value_info
    nodes = [helper.make_node("Identity", ["x"], [f"out{i}"]) for i in range(outputs)]
    return helper.make_graph(
        nodes, "body", [ports(f"in{i}") for i in range(inputs)], [ports(n.output[0]) for n in nodes]
    )


VALUES_BY_TYPE = {
    AttributeProto.INT: 1,
    AttributeProto.FLOAT: 1.0,
    AttributeProto.STRING: "",
    AttributeProto.INTS: [1],
    AttributeProto.FLOATS: [1.0],
    AttributeProto.STRINGS: ["a"],
    AttributeProto.TENSOR: helper.make_tensor("", TensorProto.FLOAT, [1], [1]),
    AttributeProto.GRAPH: graph(1, 1),
    AttributeProto.TYPE_PROTO: helper.make_tensor_type_proto(TensorProto.FLOAT, None),
}

# Where neither the default nor the value above will do, by a pattern for "Operator-version.name".
VALUES = {
    r"BitShift.*direction": "LEFT",
    r"Cast-1\.to": "FLOAT",
    r"GRU.*activations": ["Sigmoid", "Tanh"],
    r"GRU-1\.direction": "forward",  # the schema misspells its default
    r"LSTM.*activations": ["Sigmoid", "Tanh", "Tanh"],
    r"If.*": graph(0, 1),
    r"Loop.*": graph(3, 2),
    r"LinearAttention.*update_rule": "linear",
    r"MaxRoiPool.*pooled_shape": [1, 1],
    r"SVM.*kernel_params": [1.0, 0.0, 1.0],
    r"SVMClassifier.*classlabels_ints": [0, 1],
    r"SVMClassifier.*classlabels_strings": ["a", "b"],
    r"SVMClassifier.*vectors_per_class": [1, 0],
    r"TfIdf.*mode": "TF",
    r"(Transpose.*perm|TfIdf.*ngram_(counts|indexes)|TreeEnsemble.*(ids|roots))": [0],
    r"TreeEnsemble-.*nodes_modes": helper.make_tensor("", TensorProto.UINT8, [1], [0]),
    r"TreeEnsemble-.*membership_values": helper.make_tensor("", TensorProto.FLOAT, [0], []),
    r"TreeEnsemble.*nodes_modes": ["LEAF"],
}

# Attributes that exclude each other have the same name once this is taken out.
SPELLING = re.compile(r"_as_tensor|_(int|int64|float|string|tensor)s?$|^(int64|string)_")


def attribute_for(schema, name):
    declared, key = schema.attributes[name], f"{schema.name}-{schema.since_version}.{name}"
    for pattern, value in VALUES.items():
        if re.fullmatch(pattern, key):
            return helper.make_attribute(name, value)
    if declared.default_value.name:
        return declared.default_value
    return helper.make_attribute(name, VALUES_BY_TYPE[declared.type.value])


def nodes_for(schema):
    """Nodes that between them have every attribute. All of their inputs are x."""
    rivals = {}
    for name in sorted(schema.attributes):
        stem = name if schema.name == "CategoryMapper" else SPELLING.sub("", name)
        rivals.setdefault(stem, []).append(name)
    inputs = ["x"] * (3 if schema.name == "Loop" else schema.min_input)
    outputs = [f"y{i}" for i in range(max(schema.min_output, 1))]
    for turn in range(max(map(len, rivals.values()), default=1)):
        node = helper.make_node(schema.name, inputs, outputs, domain=schema.domain)
        node.attribute.extend(attribute_for(schema, r[turn % len(r)]) for r in rivals.values())
        yield node


@pytest.mark.parametrize("key", SCHEMAS)
def test_attributes(key):
    """One more attribute comes last, and is reported only if all the others are accepted."""
    for node in nodes_for(SCHEMAS[key]):
        node.attribute.append(helper.make_attribute("extra", 0))
        with pytest.raises(REFUSALS, match="attribute 'extra' is not known"):
            session(model_of(SCHEMAS[key], node, [describe("x", np.float32(0))]))


# ---- Types ----

# The shape of x for the operators that have no case of their own in the backend suite.
SHAPES = {
    "GlobalLpPool": (1, 1, 2),
    **dict.fromkeys(["Multinomial", "RandomNormalLike", "RandomUniformLike"], (1, 1)),
    **dict.fromkeys(["FeatureVectorizer", "Imputer", "Normalizer", "Scaler"], (1, 1)),
    **dict.fromkeys(["CategoryMapper", "OneHotEncoder", "LabelEncoder"], (1, 1)),
    **dict.fromkeys(["LinearClassifier", "LinearRegressor"], (1, 1)),
    **dict.fromkeys(["SVMClassifier", "SVMRegressor"], (1, 1)),
    **dict.fromkeys(["TreeEnsembleClassifier", "TreeEnsembleRegressor"], (1, 1)),
    "TfIdfVectorizer": (1, 1),
    "SequenceConstruct": (1,),
}
# Tested with their families: those that take containers, subgraphs, boxes or no tensor at all, and
# BitCast, whose attribute must follow the type.
NOT_PROBED = re.compile(
    r"If|Loop|Scan|Sequence(?!Construct).*|ConcatFromSequence|Optional|.*Map|DictVectorizer|"
    r"Random(Normal|Uniform)|MaxRoiPool|BitCast"
)
REFUSED_TYPES = {
    "Col2Im": {"string"},  # text has no sum
}


@functools.cache
def one_node_cases():
    found = {}
    for folder in CASES.values():
        case = onnx.load(folder / "model.onnx").graph
        if len(case.node) == 1 and not case.initializer:
            found.setdefault(case.node[0].op_type, []).append((case, folder))
    return found


def examples(schema):
    """Nodes of the operator, each with its feeds."""
    for case, folder in one_node_cases().get(schema.name, []):
        values = read_values(folder / "test_data_set_0", "input", case.input)
        if all(isinstance(value, np.ndarray) for value in values):
            yield case.node[0], dict(zip((port.name for port in case.input), values, strict=True))
    if schema.name in SHAPES:
        yield from ((node, {"x": np.ones(SHAPES[schema.name])}) for node in nodes_for(schema))


def converted(array, type_name):
    numbers = np.ones(array.shape) if array.dtype.kind == "O" else array.astype(np.float64)
    if type_name == "string":
        return array if array.dtype.kind == "O" else numbers.astype(str).astype(object)
    dtype = helper.tensor_dtype_to_np_dtype(TensorProto.DataType.Value(type_name.upper()))
    with np.errstate(all="ignore"):
        return numbers.astype(dtype)


def refusal_of(schema, parameter, type_name):
    """None if some example runs with this type for the parameter, or none has the parameter."""
    refusal = None
    for node, feeds in examples(schema):
        formals = (schema.inputs[min(i, len(schema.inputs) - 1)] for i in range(len(node.input)))
        bound = {n for n, f in zip(node.input, formals, strict=True) if f.type_str == parameter}
        if not bound & feeds.keys():
            continue
        feeds = {n: converted(v, type_name) if n in bound else v for n, v in feeds.items()}
        model = model_of(schema, node, [describe(*feed) for feed in feeds.items()])
        try:
            session(model, LEVELS[0]).run(None, feeds)
            return None
        except REFUSALS as error:
            refusal = str(error)
    return refusal


@pytest.mark.parametrize("name", [name for name in NEWEST if not NOT_PROBED.fullmatch(name)])
def test_types(name):
    schema = NEWEST[name]
    assert next(examples(schema), None)
    refusals = {
        match[1]: refusal
        for constraint in schema.type_constraints
        for allowed in constraint.allowed_type_strs
        if (match := re.fullmatch(r"tensor\((\w+)\)", allowed))
        and (refusal := refusal_of(schema, constraint.type_param_str, match[1]))
    }
    assert refusals.keys() == REFUSED_TYPES.get(name, set()), refusals
