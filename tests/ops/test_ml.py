"""ai.onnx.ml apart from the trees, and the com.microsoft operators that accompany it."""

import numpy as np
import pytest
from harness import (
    REFUSALS,
    assert_matches,
    check,
    node_model,
    normal,
    onnxruntime_oracle,
    run,
    session,
)
from onnx import TensorProto, helper, numpy_helper

import ferrule

ML = {"domain": "ai.onnx.ml", "opset": 1}
MICROSOFT = {"domain": "com.microsoft", "opset": 1}
NUMBERS = [np.float32, np.float64, np.int64, np.int32]
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
KERNELS = ["LINEAR", "POLY", "RBF", "SIGMOID"]


def strings(*items):
    return np.array(items, object)


def draw_rows(rng, features, dtype=np.float32):
    shape = [(features,), (1, features), (5, features), (29, features)][rng.integers(4)]
    return (2 * normal(rng, *shape)).astype(dtype)


def draw_labels(rng, count):
    numbers = rng.permutation(20)[:count].tolist()
    if rng.integers(2):
        return {"classlabels_ints": numbers}
    return {"classlabels_strings": [f"class {number}" for number in numbers]}


def check_ml(op, inputs, attrs, expected=onnxruntime_oracle, **options):
    check(op, inputs, attrs, expected=expected, **(ML | options))


@pytest.mark.parametrize("seed", range(16))
def test_linear_classifier(seed):
    rng = np.random.default_rng(seed)
    classes, features = rng.integers(2, 20), rng.integers(1, 12)
    attrs = draw_labels(rng, classes) | {
        "coefficients": normal(rng, classes * features),
        "intercepts": normal(rng, classes),
        "post_transform": TRANSFORMS[seed % 4],
    }
    x = draw_rows(rng, features, NUMBERS[seed // 4])
    check_ml("LinearClassifier", [x], attrs, outputs=2, atol=1e-5)


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC"])
def test_linear_classifier_with_one_score(transform):
    attrs = {"coefficients": [0.5], "intercepts": [0.1], "classlabels_ints": [5, 7]}
    x = np.float32([[-1], [0], [2]])
    check_ml("LinearClassifier", [x], attrs | {"post_transform": transform}, outputs=2)


@pytest.mark.parametrize("seed", range(8))
def test_linear_regressor(seed):
    rng = np.random.default_rng(seed)
    targets, features = int(rng.integers(1, 20)), rng.integers(1, 40)
    weights, biases = normal(rng, targets, features), normal(rng, targets) * (seed % 2)
    attrs = {"coefficients": weights.ravel(), "targets": targets}
    attrs["intercepts"] = biases if seed % 2 else None
    x = draw_rows(rng, features, NUMBERS[seed // 2])
    expected = (np.atleast_2d(x) @ weights.T.astype(np.float64) + biases).astype(np.float32)
    check_ml("LinearRegressor", [x], attrs, [expected], atol=1e-5)


def test_a_single_score_is_transformed_too():
    x = np.float32([[-1], [0.5]])
    attrs = {"coefficients": [1.0], "post_transform": "LOGISTIC"}
    check_ml("LinearRegressor", [x], attrs, [1 / (1 + np.exp(-x))])


def svm_attrs(rng, kernel, vectors, features, rows=1, pairs=1):
    return {
        "kernel_type": kernel,
        "kernel_params": [0.125, 0.5, float(rng.integers(1, 5))],
        "support_vectors": normal(rng, vectors * features),
        "coefficients": normal(rng, rows * vectors) / 4,
        "rho": normal(rng, pairs),
    }


@pytest.mark.parametrize("seed", range(32))
def test_svm_classifier(seed):
    rng = np.random.default_rng(seed)
    classes, features = int(rng.integers(2, 6)), rng.integers(1, 10)
    counts, pairs = rng.integers(1, 14, classes), classes * (classes - 1) // 2
    attrs = svm_attrs(rng, KERNELS[seed % 4], counts.sum(), features, classes - 1, pairs)
    attrs |= draw_labels(rng, classes) | {"vectors_per_class": counts.tolist()}
    if seed // 4 % 2:
        attrs |= {"prob_a": -abs(normal(rng, pairs)), "prob_b": normal(rng, pairs)}
    else:
        attrs["post_transform"] = rng.choice(["NONE", "LOGISTIC"])
    x = draw_rows(rng, features, NUMBERS[seed // 8])
    check_ml("SVMClassifier", [x], attrs, outputs=2, atol=2e-5)


@pytest.mark.parametrize("seed", range(12))
def test_svm_regressor(seed):
    rng = np.random.default_rng(seed)
    vectors, features = int(rng.integers(1, 50)), rng.integers(1, 10)
    attrs = svm_attrs(rng, KERNELS[seed % 4], vectors, features)
    attrs |= {"n_supports": vectors, "one_class": int(seed >= 8)}
    check_ml("SVMRegressor", [np.atleast_2d(draw_rows(rng, features))], attrs, atol=2e-5)


def test_svms_without_support_vectors_are_linear():
    rng = np.random.default_rng(0)
    attrs = {"coefficients": normal(rng, 12), "rho": [0.5], "kernel_params": [0.0, 0.0, 0.0]}
    check_ml("SVMRegressor", [normal(rng, 5, 12)], attrs)
    x = normal(rng, 5, 4)
    scores = x @ attrs["coefficients"].reshape(3, 4).T + np.float32(0.5)
    attrs["classlabels_ints"] = [0, 1, 2]
    check_ml("SVMClassifier", [x], attrs, [scores.argmax(1), scores], outputs=2)


def test_models_take_an_empty_batch():
    rng = np.random.default_rng(0)
    x, labels = np.zeros((0, 3), np.float32), {"classlabels_ints": [0, 1]}
    expected = [np.zeros(0, np.int64), np.zeros((0, 2), np.float32)]
    check_ml("LinearClassifier", [x], labels | {"coefficients": [1.0] * 6}, expected, outputs=2)
    attrs = svm_attrs(rng, "RBF", 2, 3) | labels | {"vectors_per_class": [1, 1]}
    check_ml("SVMClassifier", [x], attrs, expected, outputs=2)


@pytest.mark.parametrize("wanted", [0, 1])
def test_a_classifier_whose_other_output_is_unused(wanted):
    rng = np.random.default_rng(0)
    attrs = svm_attrs(rng, "RBF", 4, 3) | {"classlabels_ints": [0, 1], "vectors_per_class": [2, 2]}
    model, feeds = node_model("SVMClassifier", [normal(rng, 9, 3)], attrs, outputs=2, **ML)
    del model.graph.output[1 - wanted]
    assert_matches(session(model).run(None, feeds), onnxruntime_oracle(model, feeds))


@pytest.mark.parametrize("dtype", NUMBERS)
@pytest.mark.parametrize("count", [1, 7])
def test_scaler_matches_to_the_bit(count, dtype):
    rng = np.random.default_rng(count)
    attrs = {"offset": normal(rng, count), "scale": normal(rng, count)}
    x = draw_rows(rng, 7, dtype)
    check_ml("Scaler", [x], attrs, rtol=0 if x.dtype.kind == "f" else 1e-6, atol=0)


@pytest.mark.parametrize("dtype", NUMBERS)
@pytest.mark.parametrize("fills", [[7], [7, 8, 9]])
def test_imputer(fills, dtype):
    x = np.array([[1, 2, 3], [3, 3, 0]], dtype)
    if x.dtype.kind == "i":
        x[0, 0] = np.iinfo(dtype).max
        attrs = {"imputed_value_int64s": fills, "replaced_value_int64": 3}
        check_ml("Imputer", [x], attrs, [np.where(x == 3, fills, x).astype(dtype)])
        return
    x[0, :2] = np.nan, np.inf
    for missing, is_missing in [(3.0, x == 3), (np.nan, np.isnan(x))]:
        attrs = {"imputed_value_floats": np.float32(fills), "replaced_value_float": missing}
        check_ml("Imputer", [x], attrs, [np.where(is_missing, fills, x).astype(dtype)])


@pytest.mark.parametrize("dtype", NUMBERS)
def test_binarizer(dtype):
    x = np.array([[[0, 1, 2, -5]]], dtype)
    if x.dtype.kind == "f":
        x[..., 0] = np.nan
    check_ml("Binarizer", [x], {"threshold": 1.0}, [(x > 1).astype(dtype)])


@pytest.mark.parametrize("dtype", NUMBERS)
@pytest.mark.parametrize("norm", ["MAX", "L1", "L2"])
def test_normalizer(norm, dtype):
    x = np.array([[-4, 1, 2], [0, 0, 0], [-1, -2, -4], [5, 6, 7]], dtype)
    check_ml("Normalizer", [x], {"norm": norm})
    check_ml("Normalizer", [x[0]], {"norm": norm})


def test_normalizer_does_not_overflow():
    x = np.float32([[3e30, 4e30], [3e-30, 4e-30]])
    check_ml("Normalizer", [x], {"norm": "L2"}, [np.float32([[0.6, 0.8]] * 2)])


@pytest.mark.parametrize("dtype", [*NUMBERS, object])
def test_one_hot_encoder(dtype):
    x = np.array([[4, 0], [-1, 9]])
    expected = [(x[..., None] == [0, 4, -1]).astype(np.float32)]
    if dtype is object:
        x, attrs = x.astype(str).astype(object), {"cats_strings": ["0", "4", "-1"]}
    else:
        x, attrs = x.astype(dtype), {"cats_int64s": [0, 4, -1]}
    check_ml("OneHotEncoder", [x], attrs, expected)
    with pytest.raises(ferrule.Fail, match=r"element 3 is in no category: '?9"):
        run("OneHotEncoder", [x], attrs | {"zeros": 0}, **ML)


def test_one_hot_encoder_truncates_only_what_is_finite():
    x = np.float32([1.5, -0.5, np.nan, np.inf, 1e30])
    expected = np.float32([[0, 1], [1, 0], [0, 0], [0, 0], [0, 0]])
    check_ml("OneHotEncoder", [x], {"cats_int64s": [0, 1]}, [expected])


def as_type(numbers, dtype):
    return numbers.astype(str).astype(object) if dtype is object else numbers.astype(dtype)


@pytest.mark.parametrize("value_type", [*NUMBERS, np.int16, object])
@pytest.mark.parametrize("key_type", [*NUMBERS, np.int16, object])
def test_label_encoder_with_tensors(key_type, value_type):
    rng = np.random.default_rng(0)
    keys, values, x = (rng.integers(-40, 40, size) for size in (60, 60, (3, 30)))
    last_wins = dict(zip(keys, values, strict=True))
    expected = np.vectorize(lambda key: last_wins.get(key, 99))(x)
    attrs = {
        "keys_tensor": numpy_helper.from_array(as_type(keys, key_type)),
        "values_tensor": numpy_helper.from_array(as_type(values, value_type)),
        "default_tensor": numpy_helper.from_array(as_type(np.array([99]), value_type)),
    }
    expected = [as_type(expected, value_type)]
    check_ml("LabelEncoder", [as_type(x, key_type)], attrs, expected, opset=4)


@pytest.mark.parametrize(
    "values",
    [{"values_int64s": [2**60 + 1, 2]}, {"values_floats": [0.5, 2]}, {"values_strings": ["", "é"]}],
)
@pytest.mark.parametrize(
    ("x", "keys"),
    [
        (np.array([2**60, 2**60 + 1, 0]), {"keys_int64s": [2**60 + 1, 0]}),
        (np.float32([-0.0, 1.5, 7]), {"keys_floats": [0.0, 1.5]}),
        (strings("", "a", "ab"), {"keys_strings": ["ab", ""]}),
    ],
)
def test_label_encoder_with_lists(x, keys, values):
    check_ml("LabelEncoder", [x], keys | values, opset=2)


@pytest.mark.parametrize("opset", [2, 4])
def test_label_encoder_finds_any_nan(opset):
    attrs = {"keys_floats": [np.nan], "values_int64s": [3]}
    x = np.uint32([0x7FC00000, 0xFFC00001, 0]).view(np.float32)
    check_ml("LabelEncoder", [x], attrs, [np.array([3, 3, -1])], opset=opset)


@pytest.mark.parametrize("x", [strings("b", "?", "a"), np.array([[1, 5], [-1, 0]])])
def test_encoders_that_go_both_ways(x):
    defaults = {"default_int64": -7, "default_string": "none"}
    check_ml("LabelEncoder", [x], defaults | {"classes_strings": ["a", "b"]})
    check_ml("CategoryMapper", [x], defaults | {"cats_strings": ["a", "b"], "cats_int64s": [5, 1]})


@pytest.mark.parametrize("dtype", [*NUMBERS, object])
@pytest.mark.parametrize(
    ("shape", "index_shape"), [((6,), ()), ((4, 6), (2, 2)), ((2, 3, 6), (9,))]
)
def test_array_feature_extractor(shape, index_shape, dtype):
    rng = np.random.default_rng(0)
    x = as_type(rng.integers(100, size=shape), dtype)
    check_ml("ArrayFeatureExtractor", [x, rng.integers(6, size=index_shape)], {})


def test_feature_vectorizer_cuts_and_pads():
    rng = np.random.default_rng(0)
    inputs = [normal(rng, 3, 4), normal(rng, 3, 1), normal(rng, 3, 2, 2)]
    check_ml("FeatureVectorizer", inputs, {"inputdimensions": [2, 3, 4]})
    check_ml("FeatureVectorizer", [np.array([1, 2]), np.array([3])], {"inputdimensions": [3, 1]})
    nothing = [np.zeros((3, 0), np.float32), inputs[1]]
    check_ml("FeatureVectorizer", nothing, {"inputdimensions": [1, 0]}, [0 * inputs[1]])


@pytest.mark.parametrize("shape", [(3,), (0, 3), (4, 3)])
@pytest.mark.parametrize(
    "attrs", [{"classlabels_int64s": [7, -2, 3]}, {"classlabels_strings": ["b", "ab", "a"]}]
)
def test_zip_map(attrs, shape):
    model, feeds = node_model("ZipMap", [normal(np.random.default_rng(0), *shape)], attrs, **ML)
    (actual,), (expected,) = session(model).run(None, feeds), onnxruntime_oracle(model, feeds)
    assert [list(row.items()) for row in actual] == [list(row.items()) for row in expected]


def map_model(op, attrs, mapping):
    types = {str: TensorProto.STRING, int: TensorProto.INT64, float: TensorProto.FLOAT}
    key, value = (types[type(item)] for item in next(iter(mapping.items())))
    model, _ = node_model(op, [np.zeros(1)], attrs, **ML)
    map_type = helper.make_map_type_proto(key, helper.make_tensor_type_proto(value, []))
    model.graph.input[0].type.CopyFrom(map_type)
    return model, {"x0": mapping}


@pytest.mark.parametrize(
    ("attrs", "mapping", "expected"),
    [
        ({"string_vocabulary": list("bcab")}, {"a": 1.5, "b": 2.0, "z": 3.0}, [2, 0, 1.5, 2]),
        ({"string_vocabulary": ["b", "c"]}, {"c": 2**60 + 1}, [0, 2**60 + 1]),
        ({"int64_vocabulary": [5, 1]}, {1: "one", 2: "two"}, ["", "one"]),
    ],
)
def test_dict_vectorizer(attrs, mapping, expected):
    model, feeds = map_model("DictVectorizer", attrs, mapping)
    assert session(model).run(None, feeds)[0].tolist() == [expected]


@pytest.mark.parametrize(
    ("mapping", "target", "dense", "sparse"),
    [
        ({2: 1.5, 0: -2.75, 9: 4.0}, "TO_FLOAT", [-2.75, 1.5, 4], [-2.75, 0, 1.5]),
        ({2: 1.5, 0: -2.75}, "TO_INT64", [-2, 1], [-2, 0, 1]),
        ({1: 1.5}, "TO_STRING", ["1.500000"], ["0", "1.500000", "0"]),
        ({2: "1.5", 1: "-3"}, "TO_FLOAT", [-3, 1.5], [0, -3, 1.5]),
        ({2: "12", 1: "-3"}, "TO_INT64", [-3, 12], [0, -3, 12]),
        ({2: "b", 1: "a"}, "TO_STRING", ["a", "b"], ["0", "a", "b"]),
    ],
)
def test_cast_map(mapping, target, dense, sparse):
    for form, expected in (("DENSE", dense), ("SPARSE", sparse)):
        attrs = {"cast_to": target, "map_form": form, "max_map": 3}
        model, feeds = map_model("CastMap", attrs, mapping)
        assert session(model).run(None, feeds)[0].tolist() == [expected]


@pytest.mark.parametrize(
    ("op", "attrs", "mapping", "message"),
    [
        ("CastMap", {"map_form": "SPARSE"}, {-1: 1.0}, "key -1"),
        ("CastMap", {}, {0: "many"}, "many"),
        ("DictVectorizer", {"int64_vocabulary": [1]}, {"a": 1.0}, "keys must have type int64"),
    ],
)
def test_bad_maps(op, attrs, mapping, message):
    model, feeds = map_model(op, attrs, mapping)
    with pytest.raises(REFUSALS, match=message):
        session(model).run(None, feeds)


@pytest.mark.parametrize("seed", range(16))
def test_cdist_of_near_points_far_from_the_origin(seed):
    rng = np.random.default_rng(seed)
    dtype, metric = NUMBERS[seed % 2], ["sqeuclidean", "euclidean"][seed // 2 % 2]
    depth = 0 if seed == 0 else rng.integers(1, 20)
    a, b = (1000 + normal(rng, rng.integers(40), depth, dtype=dtype) for _ in range(2))
    squares = np.square(a[:, None].astype(np.float64) - b).sum(-1)
    expected = (np.sqrt(squares) if metric == "euclidean" else squares).astype(dtype)
    rtol = 10 * np.finfo(dtype).eps
    check("CDist", [a, b], {"metric": metric}, expected=[expected], rtol=rtol, atol=0, **MICROSOFT)


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("dtype", [*NUMBERS, np.uint32, np.uint64, object])
def test_murmur_hash(dtype, positive):
    x = as_type(7 ** np.arange(10).reshape(2, 5), dtype)
    if dtype is object:
        x[0, :2] = "", "née"
    attrs = {"seed": -42, "positive": positive}
    check("MurmurHash3", [x], attrs, expected=onnxruntime_oracle, **MICROSOFT)


SVC = {"classlabels_ints": [0, 1], "vectors_per_class": [1, 1], "rho": [0.0]}
SVC |= {"support_vectors": [1.0] * 6, "coefficients": [1.0, 1.0]}


@pytest.mark.parametrize(
    ("op", "attrs", "message"),
    [
        ("LinearClassifier", {"coefficients": [1.0]}, "one of the attributes 'classlabels_ints'"),
        ("LinearRegressor", {"coefficients": [1.0] * 5, "targets": 2}, "2 vectors of one length"),
        ("LinearRegressor", {"coefficients": [1.0] * 3, "intercepts": [1.0] * 2}, "intercepts"),
        ("LinearRegressor", {"coefficients": [1.0] * 3, "post_transform": "MAX"}, "one of NONE"),
        ("SVMClassifier", SVC | {"vectors_per_class": [3, -1]}, "holds -1"),
        ("SVMClassifier", SVC | {"vectors_per_class": [2]}, "must have 2 elements"),
        ("SVMClassifier", SVC | {"coefficients": [1.0]}, "'coefficients' must have 2"),
        ("SVMClassifier", SVC | {"prob_a": [1.0]}, "'prob_b' must have 1"),
        ("SVMClassifier", SVC | {"kernel_params": [1.0]}, "'kernel_params' must have 3"),
        ("SVMRegressor", {"coefficients": [1.0] * 3}, "'rho' must have 1"),
        ("Imputer", {"imputed_value_int64s": [1]}, "input 0 has type float"),
        ("OneHotEncoder", {"cats_int64s": [1], "cats_strings": ["a"]}, "exclude each other"),
        ("CategoryMapper", {"cats_int64s": [1, 2], "cats_strings": ["a"]}, "1 keys, but 2 values"),
        ("FeatureVectorizer", {"inputdimensions": [-1]}, "holds -1"),
        ("DictVectorizer", {"int64_vocabulary": [1]}, "must be a map"),
    ],
)
def test_bad_attributes(op, attrs, message):
    outputs = 2 if op.endswith("Classifier") else 1
    with pytest.raises(ferrule.InvalidGraph, match=message):
        run(op, [np.zeros((2, 3), np.float32)], attrs, outputs=outputs, **ML)


@pytest.mark.parametrize(
    ("op", "more_inputs", "attrs", "message"),
    [
        ("LinearRegressor", [], {"coefficients": [1.0] * 2}, "needs 2 features"),
        ("Scaler", [], {"scale": [1.0] * 2, "offset": [0.0]}, "'scale' is for 2 features"),
        ("ZipMap", [], {"classlabels_int64s": [1]}, "has 1 labels"),
        ("ArrayFeatureExtractor", [np.array([0, 3])], {}, "index 3 is outside"),
        ("ArrayFeatureExtractor", [np.array([-1])], {}, "index -1 is outside"),
    ],
)
def test_bad_inputs(op, more_inputs, attrs, message):
    with pytest.raises(ferrule.InvalidArgument, match=message):
        run(op, [np.zeros((2, 3), np.float32), *more_inputs], attrs, dynamic=True, **ML)
