"""The tree ensembles, against a plain walk in Python and against onnxruntime."""

import dataclasses
import itertools
import operator

import numpy as np
import pytest
from harness import assert_matches, check, node_model, onnxruntime_oracle, run, session
from onnx import numpy_helper

import ferrule

ML = {"domain": "ai.onnx.ml", "opset": 3}
ML5 = {"domain": "ai.onnx.ml", "opset": 5}
MODES = ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ", "MEMBER"]
TESTS = [operator.le, operator.lt, operator.ge, operator.gt, operator.eq, operator.ne]
AGGREGATES = {"AVERAGE": np.sum, "SUM": np.sum, "MIN": np.min, "MAX": np.max}
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]
# Few enough that inputs often equal a threshold.
GRID = [-np.inf, -2, -0.5, -0.0, 0, 0.25, 1, 3, np.inf, np.nan]
FEATURES = 4


@dataclasses.dataclass(eq=False)
class Branch:
    mode: int
    feature: int
    values: list
    missing: bool
    children: list  # false, true; a leaf is a dict from target to weight

    def leaf(self, row):
        x = float(row[self.feature])
        if np.isnan(x):
            side = self.missing
        elif MODES[self.mode] == "MEMBER":
            side = x in self.values
        else:
            side = TESTS[self.mode](x, self.values[0])
        child = self.children[side]
        return child.leaf(row) if isinstance(child, Branch) else child


def grow(rng, depth, modes, targets, votes):
    def child():
        if depth > 1 and rng.random() < 0.75:
            return grow(rng, depth - 1, modes, targets, votes)
        chosen = rng.choice(targets, votes, replace=False)
        return {int(target): float(np.float32(rng.normal())) for target in chosen}

    mode = int(rng.choice(modes))
    values = rng.choice(GRID[:-1], rng.integers(7)) if mode == 6 else rng.choice(GRID, 1)
    feature, missing = int(rng.integers(FEATURES)), bool(rng.integers(2))
    return Branch(mode, feature, values.tolist(), missing, [child(), child()])


def nodes_of(node):
    below = [n for c in node.children for n in nodes_of(c)] if isinstance(node, Branch) else []
    return [node, *below]


def predict(trees, x, targets, aggregate="SUM"):
    y = np.zeros((len(x), targets))
    for scores, row in zip(y, x, strict=True):
        leaves = [tree.leaf(row) for tree in trees]
        for target in range(targets):
            weights = [leaf[target] for leaf in leaves if target in leaf]
            scores[target] = AGGREGATES[aggregate](weights or [0])
    return y / len(trees) if aggregate == "AVERAGE" else y


def listed_by_id(trees, prefix, rng=None):
    """The attributes of the classifier and the regressor; `rng` scrambles the order and the ids."""
    nodes, votes = [], []
    for tree_id, tree in enumerate(trees):
        unique = list({id(node): node for node in nodes_of(tree)}.values())
        numbers = 3 * rng.permutation(len(unique)) if rng else range(len(unique))
        ids = {id(node): int(number) for node, number in zip(unique, numbers, strict=True)}
        for node in unique:
            place = (tree_id, ids[id(node)])
            if isinstance(node, Branch):
                test = (f"BRANCH_{MODES[node.mode]}", node.feature, float(node.values[0]))
                nodes.append(
                    (*place, *test, int(node.missing), *(ids[id(c)] for c in node.children))
                )
            else:
                nodes.append((*place, "LEAF", 0, 0.0, 0, 0, 0))
                votes += [(*place, *vote) for vote in node.items()]
    if rng:
        rng.shuffle(nodes)
    node_names = ["treeids", "nodeids", "modes", "featureids", "values"]
    node_names += ["missing_value_tracks_true", "falsenodeids", "truenodeids"]
    names = [f"nodes_{name}" for name in node_names]
    names += [f"{prefix}_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
    columns = [*zip(*nodes, strict=True), *zip(*votes, strict=True)]
    return {name: list(column) for name, column in zip(names, columns, strict=True)}


def listed_by_position(trees, dtype):
    """The attributes of TreeEnsemble."""
    nodes = [node for tree in trees for node in nodes_of(tree)]
    branches = [node for node in nodes if isinstance(node, Branch)]
    leaves = [node for node in nodes if isinstance(node, dict)]
    place = {id(node): i for group in (branches, leaves) for i, node in enumerate(group)}

    def tensor(values, element_type=dtype):
        return numpy_helper.from_array(np.array(values, element_type))

    attrs = {
        "tree_roots": [place[id(tree)] for tree in trees],
        "nodes_featureids": [b.feature for b in branches],
        "nodes_modes": tensor([b.mode for b in branches], np.uint8),
        "nodes_splits": tensor([0 if b.mode == 6 else b.values[0] for b in branches]),
        "nodes_missing_value_tracks_true": [int(b.missing) for b in branches],
        "membership_values": tensor(
            [v for b in branches if b.mode == 6 for v in (*b.values, np.nan)]
        ),
        "leaf_targetids": [target for leaf in leaves for target in leaf],
        "leaf_weights": tensor([weight for leaf in leaves for weight in leaf.values()]),
    }
    for side, name in enumerate(("false", "true")):
        attrs[f"nodes_{name}nodeids"] = [place[id(b.children[side])] for b in branches]
        attrs[f"nodes_{name}leafs"] = [int(isinstance(b.children[side], dict)) for b in branches]
    return attrs


def draw_rows(rng, dtype, rows=None):
    rows = rng.choice([0, 1, 7, 8, 21]) if rows is None else rows
    if np.issubdtype(dtype, np.integer):
        return rng.integers(-3, 4, (rows, FEATURES)).astype(dtype)
    x = rng.choice(GRID, (rows, FEATURES)).astype(dtype)
    with np.errstate(over="ignore"):
        neighbours = np.nextafter(x, rng.choice([-np.inf, np.inf], x.shape).astype(dtype))
    return np.where(rng.random(x.shape) < 0.3, neighbours, x)


def stump(low, high, threshold=0.0):
    return Branch(0, 0, [threshold], False, [high, low])


@pytest.mark.parametrize("seed", range(40))
def test_regressor_in_any_order_and_mode(seed):
    rng = np.random.default_rng(seed)
    targets, aggregate = int(rng.integers(1, 4)), list(AGGREGATES)[seed % 4]
    votes = rng.integers(1, targets + 1)
    trees = [grow(rng, 4, range(6), targets, votes) for _ in range(rng.integers(1, 20))]
    bases = rng.normal(size=targets).astype(np.float32)
    attrs = listed_by_id(trees, "target", rng)
    attrs |= {"n_targets": targets, "aggregate_function": aggregate, "base_values": bases}
    x = draw_rows(rng, rng.choice([np.float32, np.float64, np.int64, np.int32]))
    expected = (predict(trees, x, targets, aggregate) + bases).astype(np.float32)
    check("TreeEnsembleRegressor", [x], attrs, expected=[expected], **ML)


@pytest.mark.parametrize("seed", range(36))
def test_tree_ensemble_with_sets(seed):
    rng = np.random.default_rng(seed)
    dtype, targets = [np.float32, np.float64, np.float16][seed % 3], int(rng.integers(1, 4))
    trees = [grow(rng, 4, [*range(7), 6, 6], targets, 1) for _ in range(rng.integers(1, 20))]
    attrs = listed_by_position(trees, dtype) | {"n_targets": targets}
    attrs["aggregate_function"] = seed % 4
    x = draw_rows(rng, dtype)
    expected = predict(trees, x, targets, list(AGGREGATES)[seed % 4]).astype(dtype)
    tolerance = {np.float16: 1e-2, np.float32: 1e-6, np.float64: 1e-13}[dtype]
    check("TreeEnsemble", [x], attrs, expected=[expected], rtol=tolerance, atol=tolerance, **ML5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("transform", range(5))
def test_tree_ensemble_transforms(transform, dtype):
    trees = [stump({0: 0.25}, {1: 0.5}), stump({1: 0.125}, {2: 0.75})]
    x = np.array([[-1], [1]], dtype)
    # By name, because onnxruntime confuses the numbers of SOFTMAX and LOGISTIC.
    named = listed_by_id(trees, "target") | {
        "n_targets": 3,
        "post_transform": TRANSFORMS[transform],
    }
    (expected,) = onnxruntime_oracle(*node_model("TreeEnsembleRegressor", [x], named, **ML))
    attrs = listed_by_position(trees, dtype) | {"n_targets": 3, "post_transform": transform}
    check("TreeEnsemble", [x], attrs, expected=[expected.astype(dtype)], **ML5)


@pytest.mark.parametrize("labels", [[4, 2, 9], ["b", "a", "c"]])
@pytest.mark.parametrize("transform", TRANSFORMS[:4])
def test_classifier(transform, labels):
    rng = np.random.default_rng(0)
    attrs = listed_by_id([grow(rng, 4, range(4), 3, 3) for _ in range(9)], "class")
    attrs |= {"post_transform": transform, "base_values": [0.5, -0.25, 0.0]}
    attrs["classlabels_strings" if isinstance(labels[0], str) else "classlabels_int64s"] = labels
    x = draw_rows(rng, np.float32, 30)
    check("TreeEnsembleClassifier", [x], attrs, expected=onnxruntime_oracle, outputs=2, **ML)


@pytest.mark.parametrize("bases", [None, [0.125]])
@pytest.mark.parametrize("voted_class", [0, 1])
@pytest.mark.parametrize(
    ("low", "high", "transform"), [(0.25, 0.75, "NONE"), (-1, 0.25, "NONE"), (-1, 0.25, "LOGISTIC")]
)
def test_one_score_for_two_classes(low, high, transform, voted_class, bases):
    attrs = listed_by_id([stump({voted_class: float(low)}, {voted_class: high})], "class")
    attrs |= {"classlabels_int64s": [5, 7], "post_transform": transform}
    attrs["base_values"] = None if voted_class else bases
    x = np.array([[-1], [1]], np.float32)
    check("TreeEnsembleClassifier", [x], attrs, expected=onnxruntime_oracle, outputs=2, **ML)


@pytest.mark.parametrize(
    ("tree", "transform", "expected"),
    [
        (stump({0: 0.75, 1: 0.25}, {0: 0.25, 1: 0.75}), "NONE", [5, 7]),
        (stump({0: 0.25}, {0: 0.75}), "LOGISTIC", [7, 7]),
    ],
)
def test_the_label_is_the_likelier_class(tree, transform, expected):
    attrs = listed_by_id([tree], "class") | {"classlabels_int64s": [5, 7]}
    attrs["post_transform"] = transform
    x = np.array([[-1], [1]], np.float32)
    labels, scores = run("TreeEnsembleClassifier", [x], attrs, outputs=2, **ML)
    assert labels.tolist() == expected == [[5, 7][i] for i in scores.argmax(1)]


def test_an_even_vote_goes_to_the_first_class():
    trees = [stump({0: 0.1 * (i % 2)}, {0: 0.0}) for i in range(10)]
    attrs = listed_by_id(trees, "class") | {"classlabels_int64s": [0, 1]}
    labels, _ = run("TreeEnsembleClassifier", [np.zeros(1, np.float32)], attrs, outputs=2, **ML)
    assert labels.tolist() == [0]


@pytest.mark.parametrize(
    ("x", "threshold"), [(np.array([1, 1 + 1e-12]), 1.0), (np.array([2**30, 2**30 + 1]), 2.0**30)]
)
def test_doubles_and_integers_keep_their_digits(x, threshold):
    attrs = listed_by_id([stump({0: 1.0}, {0: 2.0}, threshold)], "target")
    for name in ("nodes_values", "target_weights"):
        attrs[f"{name}_as_tensor"] = numpy_helper.from_array(np.array(attrs.pop(name)))
    assert run("TreeEnsembleRegressor", [x[:, None]], attrs, **ML)[0].tolist() == [[1], [2]]


def test_chains_of_equalities_that_share_a_child():
    rng = np.random.default_rng(0)
    tree = {0: -1.0}
    for feature, members in [(0, [1, -2, 3]), (1, [0, 0.25]), (1, [3])]:
        found = grow(rng, 2, range(4), 1, 1)
        for i, member in enumerate(members):
            tree = Branch(4, feature, [member], i == 1, [tree, found])
    x = draw_rows(rng, np.float32, 300)
    expected = [predict([tree], x, 1).astype(np.float32)]
    check("TreeEnsembleRegressor", [x], listed_by_id([tree], "target"), expected=expected, **ML)


def test_a_ring_of_equalities_is_a_cycle():
    attrs = listed_by_id(
        [Branch(4, 0, [1], False, [stump({0: 1.0}, {0: 2.0}), {0: 3.0}])], "target"
    )
    attrs["nodes_modes"][1] = "BRANCH_EQ"
    attrs["nodes_falsenodeids"][1], attrs["nodes_truenodeids"][1] = 0, 4
    with pytest.raises(ferrule.InvalidGraph, match=r"'tested'.*cycle through node 0 of tree 0"):
        run("TreeEnsembleRegressor", [np.zeros((1, 1), np.float32)], attrs, **ML)


def assert_walks(trees, x, targets=1, attribute_dtype=np.float64):
    """Exactly, in one batch and in batches too small for a tile, on one thread and on several."""
    attrs = listed_by_position(trees, attribute_dtype) | {"n_targets": targets}
    model, _ = node_model("TreeEnsemble", [x], attrs, dynamic=True, **ML5)
    expected = predict(trees, x, targets).astype(x.dtype)
    for threads in (1, 3):
        opened = session(model, threads=threads)
        for rows in (len(x), 7):
            assert_matches(opened.run(None, {"x0": x[:rows]}), [expected[:rows]], 0, 0)


def whole_weight(rng, target=0):
    """A leaf whose sums are exact in any order."""
    return {target: float(rng.integers(-1000, 1000))}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("mode", range(6))
def test_thresholds_at_and_between_floats(mode, dtype):
    single = np.finfo(np.float32)
    limits = np.float64([0, 1, 0.1, 1e-60, single.smallest_subnormal, single.max, 1e300, np.inf])
    limits = np.concatenate([limits, -limits])
    with np.errstate(over="ignore"):
        x = np.append(limits, [np.nan, -np.nan]).astype(dtype)
        x = np.concatenate([x, np.nextafter(x, dtype(np.inf)), np.nextafter(x, dtype(-np.inf))])
    cases = itertools.product(limits.tolist(), [False, True])
    trees = [
        Branch(mode, 0, [limit], missing, [{target: 1.0}, {target: 2.0}])
        for target, (limit, missing) in enumerate(cases)
    ]
    assert_walks(trees, x[:, None], len(trees))


@pytest.mark.parametrize("categories", [30, 31, 32, 62, 63, 400])
def test_sets_of_many_categories(categories):
    rng = np.random.default_rng(categories)
    values = np.arange(categories) / 10

    def split(members, children):
        return Branch(6, 0, members.tolist(), bool(rng.integers(2)), children)

    def tree(depth):
        if not depth:
            return whole_weight(rng)
        return split(rng.choice(values, rng.integers(1, 40)), [tree(depth - 1), tree(depth - 1)])

    trees = [split(values, [tree(0), tree(0)]), *(tree(3) for _ in range(10))]
    assert_walks(trees, np.concatenate([[np.nan, -1, 99], values, values + 0.05])[:, None])


@pytest.mark.parametrize("mode", [0, 6])
def test_rows_leave_a_lopsided_tree_at_every_depth(mode):
    rng = np.random.default_rng(0)
    trees = []
    for index in range(11):
        tree = whole_weight(rng, index % 3)
        for level in reversed(range(5 * index + 1)):
            leaf = whole_weight(rng, index % 3)
            tree = Branch(mode, index % 2, [level], level == 20, [tree, leaf])
        trees.append(tree)
    x = rng.choice([np.nan, *range(60)], (1100, 2)).astype(np.float32)
    assert_walks(trees, x, 3, np.float32)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("tree_count", [1, 12])
def test_far_more_features_than_steps(tree_count, dtype):
    rng = np.random.default_rng(0)
    features = 2000

    def tree(depth):
        if not depth:
            return whole_weight(rng)
        test = int(rng.integers(7)), int(rng.integers(features)), [float(rng.choice([0, 0.1, 1]))]
        return Branch(*test, bool(rng.integers(2)), [tree(depth - 1), tree(depth - 1)])

    x = rng.choice([np.nan, -1, 0, 0.1, 1, 2], (45, features)).astype(dtype)
    assert_walks([tree(8) for _ in range(tree_count)], x)


def test_trees_that_are_one_leaf():
    attrs = listed_by_id([{0: 1.5}, {1: 0.0}, {1: 2.0}], "target") | {"n_targets": 2}
    for rows in (1, 9):
        x, expected = np.zeros((rows, 1), np.float32), np.float32([[1.5, 2]] * rows)
        check("TreeEnsembleRegressor", [x], attrs, expected=[expected], **ML)


def test_a_very_deep_tree_whose_paths_all_meet():
    depth = 50_000
    following = [*range(1, depth), 0]
    attrs = listed_by_position([stump({0: 1.0}, {0: 2.0})], np.float32) | {
        "nodes_featureids": [0] * depth,
        "nodes_modes": numpy_helper.from_array(np.zeros(depth, np.uint8)),
        "nodes_splits": numpy_helper.from_array(np.zeros(depth, np.float32)),
        "nodes_missing_value_tracks_true": None,
    }
    for side in ("true", "false"):
        attrs[f"nodes_{side}nodeids"] = following
        attrs[f"nodes_{side}leafs"] = [0] * (depth - 1) + [1]
    assert run("TreeEnsemble", [np.zeros((1, 1), np.float32)], attrs, **ML5)[0].tolist() == [[2]]


def test_scores_depend_on_neither_batch_nor_threads():
    rng = np.random.default_rng(0)
    attrs = listed_by_position([grow(rng, 3, range(4), 2, 1) for _ in range(50)], np.float64)
    attrs["tree_roots"] *= 50
    x = draw_rows(rng, np.float64, 600)
    model, _ = node_model("TreeEnsemble", [x], attrs, dynamic=True, **ML5)
    (whole,) = session(model).run(None, {"x0": x})
    threaded = session(model, threads=3)
    for rows in (1, 5, 9, 600):
        assert_matches(threaded.run(None, {"x0": x[-rows:]}), [whole[-rows:]], 0, 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes_truenodeids": [9, 0, 0]}, "names node 9 of tree 0"),
        ({"nodes_truenodeids": [0, 0, 0]}, "cycle through node 0 of tree 0"),
        ({"nodes_modes": ["BRANCH_LT", "BRANCH_LT", "LEAF"]}, "cycle through node 0 of tree 0"),
        ({"nodes_modes": ["BRANCH", "LEAF", "LEAF"]}, "'BRANCH', which is not a known mode"),
        ({"nodes_nodeids": [0, 1, 1]}, "listed twice"),
        ({"nodes_nodeids": [0, 1, 2**40]}, "beyond 32 bits"),
        ({"nodes_featureids": [-1, 0, 0]}, "'nodes_featureids' holds -1"),
        ({"nodes_values": [0.0]}, "'nodes_values' must have 3 elements"),
        ({"target_ids": [0, 1]}, "'target_ids' holds 1"),
        ({"target_nodeids": [1, 5]}, "names node 5"),
        ({"target_weights": [1.0]}, "must have 2 elements"),
        ({"base_values": [1.0, 2.0]}, "'base_values' must have 1 element"),
        ({"n_targets": 0}, "n_targets"),
    ],
)
def test_bad_trees(change, message):
    attrs = listed_by_id([stump({0: 1.0}, {0: 2.0})], "target") | change
    with pytest.raises(ferrule.InvalidGraph, match=message):
        run("TreeEnsembleRegressor", [np.zeros((1, 1), np.float32)], attrs, **ML)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tree_roots": [2]}, "'tree_roots' holds 2"),
        ({"nodes_falseleafs": [0, 0], "nodes_falsenodeids": [1, 1]}, "cycle through node 1$"),
        ({"nodes_falseleafs": [0, 0], "nodes_falsenodeids": [1, 0]}, "cycle through node 0$"),
        ({"nodes_truenodeids": [3, 0]}, "'nodes_truenodeids' leads from node 0 to leaf 3, which"),
        ({"nodes_trueleafs": [1]}, "'nodes_trueleafs' must have 2"),
        ({"leaf_targetids": [0, 0, 4]}, "'leaf_targetids' holds 4"),
        ({"nodes_modes": numpy_helper.from_array(np.uint8([0, 7]))}, "holds 7"),
        ({"nodes_modes": numpy_helper.from_array(np.uint8([0, 6]))}, "fewer sets"),
    ],
)
def test_bad_ensembles(change, message):
    tree = stump({0: 1.0}, stump({0: 2.0}, {0: 3.0}))
    attrs = listed_by_position([tree], np.float32) | {"n_targets": 1} | change
    with pytest.raises(ferrule.InvalidGraph, match=message):
        run("TreeEnsemble", [np.zeros((1, 1), np.float32)], attrs, **ML5)


def test_too_few_features():
    attrs = listed_by_id([Branch(0, 3, [0], False, [{0: 1.0}, {0: 2.0}])], "target")
    with pytest.raises(ferrule.InvalidArgument, match=r"at least 4 features.*\[2,3\]"):
        run("TreeEnsembleRegressor", [np.zeros((2, 3), np.float32)], attrs, dynamic=True, **ML)
