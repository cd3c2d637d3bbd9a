"""Trained scikit-learn, LightGBM and XGBoost models, as their exporters write them."""

import numpy as np
import onnxruntime
import pytest
import skl2onnx
from skl2onnx.common import data_types
from sklearn import datasets, ensemble, feature_extraction, linear_model, preprocessing, svm
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

import ferrule

pytestmark = pytest.mark.filterwarnings("ignore")  # of convergence and deprecation, in the trainers

OPSETS = {"": 18, "ai.onnx.ml": 3}
TOPICS = {
    "food": "crème brûlée soup bread Salt pepper oven bake the a of and",
    "sport": "goal MATCH référé team score 90th win the a of and",
    "code": "compiler pointer snake_case Über bug test C11 the a of and",
}


def plain(output):
    """An output as an array; a sequence of maps also gives its keys."""
    if isinstance(output, list):
        return np.float32([list(row.values()) for row in output]), [list(row) for row in output]
    return output, None


def assert_agrees(model, feeds):
    """On the batch and on its first row, unoptimised and optimised; returns the first output."""
    blob = model.SerializeToString()
    theirs = onnxruntime.InferenceSession(blob)
    first_rows = {name: x[:1] for name, x in feeds.items() if isinstance(x, np.ndarray)}
    for level in ("ORT_DISABLE_ALL", "ORT_ENABLE_ALL"):
        options = ferrule.SessionOptions()
        options.graph_optimization_level = getattr(ferrule.GraphOptimizationLevel, level)
        ours = ferrule.InferenceSession(blob, options)
        assert [y.type for y in ours.get_outputs()] == [y.type for y in theirs.get_outputs()]
        for some in (feeds | first_rows, feeds):
            outputs = ours.run(None, some)
            for pair in zip(outputs, theirs.run(None, some), strict=True):
                (actual, keys), (expected, expected_keys) = map(plain, pair)
                assert keys == expected_keys
                if expected.dtype.kind == "f":
                    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5, strict=True)
                else:
                    np.testing.assert_array_equal(actual, expected, strict=True)
    return outputs[0]


def load(task):
    """Rows for training, their targets, and other rows."""
    loader = {
        "binary": datasets.load_breast_cancer,
        "classes": datasets.load_wine,
        "regression": datasets.load_diabetes,
    }[task]
    x, y = loader(return_X_y=True)
    x = x.astype(np.float32)
    return x[::2], y[::2], x[1::2]


def scaled(estimator):
    return make_pipeline(preprocessing.StandardScaler(), estimator)


ESTIMATORS = {
    "forest": ensemble.RandomForestClassifier(15, random_state=0),
    "boosting": ensemble.GradientBoostingClassifier(n_estimators=12, random_state=0),
    "ada_boost": ensemble.AdaBoostClassifier(n_estimators=4, random_state=0),
    "logistic": scaled(linear_model.LogisticRegression()),
    "hinge": scaled(linear_model.SGDClassifier(random_state=0)),
    "svc": scaled(svm.SVC(kernel="poly")),
    "svc_probabilities": scaled(svm.SVC(probability=True, random_state=0)),
    "neighbours": scaled(KNeighborsClassifier(3)),
    "perceptron": scaled(make_pipeline(PCA(5), MLPClassifier(8, max_iter=30, random_state=0))),
}
REGRESSORS = {
    "extra_trees": ensemble.ExtraTreesRegressor(8, random_state=0),
    "boosting": ensemble.GradientBoostingRegressor(n_estimators=20, random_state=0),
    "ridge": make_pipeline(preprocessing.Normalizer(), linear_model.Ridge()),
    "svr": scaled(svm.SVR(C=50)),
}


@pytest.mark.parametrize("task", ["binary", "classes"])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_classifier(name, task):
    x, y, unseen = load(task)
    estimator = ESTIMATORS[name].fit(x, y)
    labels = assert_agrees(skl2onnx.to_onnx(estimator, x, target_opset=OPSETS), {"X": unseen})
    assert np.mean(labels == estimator.predict(unseen)) > 0.98


@pytest.mark.parametrize("name", REGRESSORS)
def test_regressor(name):
    x, y, unseen = load("regression")
    estimator = REGRESSORS[name].fit(x, y)
    values = assert_agrees(skl2onnx.to_onnx(estimator, x, target_opset=OPSETS), {"X": unseen})
    np.testing.assert_allclose(values.ravel(), estimator.predict(unseen), rtol=1e-4)


def scores_of(model, x):
    """The last output, which is the same for a row alone and whatever the number of threads."""
    blob, options = model.SerializeToString(), ferrule.SessionOptions()
    options.intra_op_num_threads = 1
    alone = ferrule.InferenceSession(blob, options)
    options.intra_op_num_threads = 3
    scores, _ = plain(ferrule.InferenceSession(blob, options).run(None, {"X": x})[-1])
    rows = [plain(alone.run(None, {"X": row[None]})[-1])[0] for row in x]
    np.testing.assert_array_equal(np.concatenate(rows), scores)
    return scores


def assert_predicts_as(estimator, model, x):
    """On every row, to within the rounding of the exported weights."""
    is_classifier = hasattr(estimator, "predict_proba")
    expected = estimator.predict_proba(x) if is_classifier else estimator.predict(x)
    scores = scores_of(model, x).reshape(expected.shape)
    np.testing.assert_allclose(scores, expected, rtol=1e-5, atol=1e-6 * np.abs(expected).max())


@pytest.mark.parametrize("task", ["binary", "classes", "regression"])
@pytest.mark.parametrize("family", ["RandomForest", "ExtraTrees", "GradientBoosting"])
def test_trees_predict_as_scikit_learn(family, task):
    x, y, unseen = load(task)
    kind = "Regressor" if task == "regression" else "Classifier"
    estimator = getattr(ensemble, family + kind)(n_estimators=20, random_state=0).fit(x, y)
    assert_predicts_as(estimator, skl2onnx.to_onnx(estimator, x, target_opset=OPSETS), unseen)


def test_neighbours_through_cdist():
    x, y, unseen = load("classes")
    estimator = scaled(KNeighborsClassifier(3)).fit(x, y)
    options = {KNeighborsClassifier: {"optim": "cdist"}}
    model = skl2onnx.to_onnx(estimator, x, target_opset=OPSETS, options=options)
    assert "CDist" in {node.op_type for node in model.graph.node}
    assert assert_agrees(model, {"X": unseen}).tolist() == estimator.predict(unseen).tolist()


def test_columns_with_gaps_and_categories():
    rng = np.random.default_rng(0)
    table = np.empty((200, 3), object)
    table[:, :2] = np.where(rng.random((200, 2)) < 0.2, np.nan, rng.normal(size=(200, 2)))
    table[:, 2] = rng.choice(["red", "green", "blå"], 200)
    y = np.where((table[:, 2] == "red") | (table[:, 0].astype(float) > 0.5), "yes", "no")
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), preprocessing.MinMaxScaler()), [0, 1]),
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), [2]),
        (preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), [2]),
    )
    estimator = make_pipeline(columns, linear_model.LogisticRegression()).fit(table, y)
    types = [
        ("numbers", data_types.FloatTensorType([None, 2])),
        ("colour", data_types.StringTensorType([None, 1])),
    ]
    model = skl2onnx.convert_sklearn(estimator, initial_types=types, target_opset=OPSETS)
    table[::7, 2] = "never seen"
    feeds = {"numbers": table[:, :2].astype(np.float32), "colour": table[:, 2:]}
    assert assert_agrees(model, feeds).tolist() == estimator.predict(table).tolist()


@pytest.mark.parametrize(
    ("vectorizer", "classifier", "options"),
    [
        (TfidfVectorizer(ngram_range=(1, 2)), linear_model.LogisticRegression(), {}),
        (
            TfidfVectorizer(sublinear_tf=True),
            svm.SVC(kernel="linear"),
            {"tokenexp": r"\pL\pL+|\d+"},
        ),
        (CountVectorizer(stop_words=["the", "of"]), MultinomialNB(), {"separators": [" ", ","]}),
    ],
)
def test_text(vectorizer, classifier, options):
    rng = np.random.default_rng(0)
    y = rng.choice(list(TOPICS), 120)
    texts = np.array([" ".join(rng.choice(TOPICS[topic].split(), 9)) for topic in y], object)
    estimator = make_pipeline(vectorizer, classifier).fit(texts[:80], y[:80])
    model = skl2onnx.convert_sklearn(
        estimator,
        initial_types=[("text", data_types.StringTensorType([None, 1]))],
        target_opset=OPSETS,
        options={id(vectorizer): options | {"locale": "C.UTF-8"}},
    )
    assert np.mean(assert_agrees(model, {"text": texts[80:, None]}) == y[80:]) > 0.9


def test_dictionaries():
    rows = [{"a": 1.0, "b": 2.0}, {"b": 1.0, "c": 3.0}, {"a": 2.0}]
    vectorizer = feature_extraction.DictVectorizer()
    estimator = make_pipeline(vectorizer, linear_model.Ridge()).fit(rows, [1, 2, 3])
    keys, values = data_types.StringTensorType([1]), data_types.FloatTensorType([1])
    types = [("row", data_types.DictionaryType(keys, values))]
    model = skl2onnx.convert_sklearn(estimator, initial_types=types, target_opset=OPSETS)
    row = {"c": 1.0, "a": 0.5, "unknown": 9.0}
    np.testing.assert_allclose(
        assert_agrees(model, {"row": row})[0], estimator.predict([row]), 1e-5
    )


def test_hashed_features():
    words = np.array([["a", "b"], ["cc", "né"], ["a", "a"]], object)
    hasher = feature_extraction.FeatureHasher(8, input_type="string").fit(words)
    types = [("words", data_types.StringTensorType([None, 2]))]
    model = skl2onnx.convert_sklearn(hasher, initial_types=types, target_opset=OPSETS)
    assert (assert_agrees(model, {"words": words}) == hasher.transform(words).toarray()).all()


@pytest.mark.parametrize("task", ["binary", "classes", "regression"])
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_boosting_libraries(library, task):
    import lightgbm
    import onnxmltools
    import xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType

    x, y, unseen = load(task)
    # LightGBM splits halfway between two values, in double, and its exporter rounds that to
    # float32. Among whole numbers the rounding moves no row to the other side.
    x, unseen = (np.round(100 * rows / x.std(0)) for rows in (x, unseen))
    rng = np.random.default_rng(0)
    x[:, 0] = (y.astype(int) * 5 + rng.integers(3, size=len(y))) % 11  # a category that matters
    unseen[:, 0] = rng.integers(11, size=len(unseen))
    for rows in (x, unseen):
        rows[:, 1:][rng.random(rows[:, 1:].shape) < 0.1] = np.nan
    kind = "Regressor" if task == "regression" else "Classifier"
    if library == "lightgbm":
        estimator = getattr(lightgbm, f"LGBM{kind}")(
            n_estimators=30, n_jobs=1, verbose=-1, min_data_per_group=3, cat_smooth=1
        )
        estimator.fit(x, y, categorical_feature=[0])
    else:
        estimator = getattr(xgboost, f"XGB{kind}")(n_estimators=30, n_jobs=1).fit(x, y)
    types = [("X", FloatTensorType([None, x.shape[1]]))]
    model = getattr(onnxmltools, f"convert_{library}")(estimator, initial_types=types)
    assert_agrees(model, {"X": unseen})
    assert_predicts_as(estimator, model, unseen)
