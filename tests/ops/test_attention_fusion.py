"""The CPU provider's attention fusion, against the same graphs unfused."""

import re

import numpy as np
import pytest
from harness import LEVELS, assert_matches, make_model, normal, session
from onnx import helper

import ferrule

SPLIT_HEADS = [0, 2, 1, 3]


class Graph:
    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        self.nodes, self.feeds, self.constants = [], {}, {}

    def feed(self, array):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = array
        return name

    def normal(self, *shape):
        return self.feed(normal(self.rng, *shape))

    def name(self, operand):
        if isinstance(operand, str):
            return operand
        name = f"c{len(self.constants)}"
        is_float = isinstance(operand, float)
        self.constants[name] = np.asarray(operand, np.float32 if is_float else None)
        return name

    def __call__(self, op, *operands, **attrs):
        output = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, map(self.name, operands), [output], **attrs))
        return output

    def scores(self, queries=7, keys=9):
        return self("MatMul", self.normal(2, 3, queries, 8), self.normal(2, 3, 8, keys))

    def attend(self, scores, keys=9):
        return self("MatMul", self("Softmax", scores, axis=-1), self.normal(2, 3, keys, 5))

    def zero_nan(self, weights, fill=0.0):
        return self("Where", self("IsNaN", weights), fill, weights)


@pytest.fixture
def steps(capfd):
    """Checks a graph's results, with fixed and free shapes; returns its steps by operator."""

    def check(graph, *outputs, opset=21, dynamic=(False, True)):
        found = []
        for is_dynamic in dynamic:
            model = make_model(
                graph.nodes, graph.feeds, outputs, graph.constants, opset, is_dynamic
            )
            options = ferrule.SessionOptions()
            options.log_severity_level = 1
            options.intra_op_num_threads = 1
            capfd.readouterr()
            actual = ferrule.InferenceSession(model.SerializeToString(), options).run(
                None, graph.feeds
            )
            listed = re.search(r"program: \d+ steps?: (.*)", capfd.readouterr().err)[1]
            found.append({op: int(count) for op, count in re.findall(r"(\w+) x(\d+)", listed)})
            assert_matches(actual, session(model, LEVELS[0]).run(None, graph.feeds), 1e-4, 2e-5)
            assert_matches(session(model, threads=3).run(None, graph.feeds), actual, 0, 0)
        assert all(each == found[0] for each in found)
        return found[0]

    return check


@pytest.mark.parametrize(
    ("queries", "keys", "depth"),
    [(1, 1, 1), (1, 700, 64), (5, 77, 15), (7, 16, 8), (130, 600, 64), (800, 33, 4), (9, 150, 300)],
)
def test_heads_are_read_in_place(steps, queries, keys, depth):
    g = Graph()
    q = g("Transpose", g.normal(2, queries, 2, depth), perm=SPLIT_HEADS)
    k = g("Transpose", g.normal(2, keys, 2, depth), perm=[0, 2, 3, 1])
    v = g("Transpose", g.normal(2, keys, 2, depth + 3), perm=SPLIT_HEADS)
    scores = g("Add", g("Div", g("MatMul", q, k), depth**0.5), g.normal(2, 1, 1, keys))
    y = g("Transpose", g("MatMul", g("Softmax", scores), v), perm=SPLIT_HEADS)
    assert steps(g, y) == {"Attention": 1}


@pytest.mark.parametrize("seed", range(60))
def test_any_layout_and_broadcast(steps, seed):
    g = Graph(seed)
    rng = g.rng
    batch, heads, queries, keys, depth, width = map(int, rng.integers(1, [4, 4, 12, 40, 20, 20]))

    def some_ones(shape):
        return [size if rng.random() < 0.7 else 1 for size in shape]

    def operand(*matrix, scales=True):
        shape = [*some_ones([batch, heads][rng.integers(2) :]), *matrix]
        perm = rng.permutation(len(shape))
        x = g("Transpose", g.normal(*np.array(shape)[np.argsort(perm)]), perm=perm.tolist())
        return (g("Mul", 0.5, x) if scales and rng.random() < 0.5 else x), len(shape)

    full = [batch, heads, queries, keys]
    scored_queries, scored_keys = some_ones(full[2:])
    (q, q_rank), (k, k_rank) = operand(scored_queries, depth), operand(depth, scored_keys)
    v, v_rank = operand(keys, width, scales=False)
    scores = g("Add", g.normal(*some_ones(full[1:3]), keys), g("MatMul", q, k))
    for _ in range(rng.integers(3)):
        flags = g.feed(np.asarray(rng.random(some_ones(full[rng.integers(1, 5) :])) < 0.7))
        scores = g("Where", flags, *[scores, -3.0][:: rng.choice([1, -1])])
    perm = rng.permutation(max(q_rank, k_rank, v_rank)).tolist()
    y = g("Transpose", g("MatMul", g("Softmax", scores), v), perm=perm)
    assert steps(g, y) == {"Attention": 1}


@pytest.mark.parametrize("guarded", [False, True])
@pytest.mark.parametrize("poison", [-np.inf, np.inf, np.nan, np.finfo(np.float32).min])
def test_rows_without_a_softmax(steps, poison, guarded):
    g = Graph()
    mask = np.zeros((7, 1100), np.float32)
    mask[1] = mask[2, :600] = mask[3, 600:] = mask[4, 5] = poison
    weights = g("Softmax", g("Add", g.scores(keys=1100), g.feed(mask)))
    y = g("MatMul", g.zero_nan(weights) if guarded else weights, g.normal(2, 3, 1100, 5))
    assert steps(g, y) == {"Attention": 1}


@pytest.mark.parametrize("axis", range(5))
def test_empty_operands(steps, axis):
    batch, queries, keys, depth, width = (0 if i == axis else 3 for i in range(5))
    g = Graph()
    scores = g("MatMul", g.normal(batch, queries, depth), g.normal(batch, depth, keys))
    y = g("MatMul", g("Softmax", scores), g.normal(batch, keys, width))
    assert steps(g, y, dynamic=[True]) == {"Attention": 1}


@pytest.mark.parametrize(
    ("merged", "parted", "is_transpose"),
    [
        ([6, 9, 8], [2, 3, 8, 9], True),
        ([6, 8, 9], [2, 3, 8, 9], False),
        ([3, 18, 8], [2, 3, 8, 9], False),
    ],
)
def test_keys_transposed_through_reshapes(steps, merged, parted, is_transpose):
    g = Graph()
    stacked = g("Transpose", g("Reshape", g.normal(2, 3, 9, 8), merged), perm=[0, 2, 1])
    y = g.attend(g("MatMul", g.normal(2, 3, 7, 8), g("Reshape", stacked, parted)))
    found = steps(g, y, dynamic=[False])
    assert found["Attention"] == 1
    assert ("Transpose" not in found) == is_transpose


def test_factors_that_are_not_scalars_or_are_on_the_values_stay(steps):
    g = Graph()
    q = g("Mul", g.normal(2, 3, 7, 8), normal(g.rng, 8))
    k = g("Div", 2.0, g.feed(g.rng.uniform(1, 2, (2, 3, 8, 9)).astype(np.float32)))
    y = g("MatMul", g("Softmax", g("MatMul", q, k)), g("Mul", g.normal(2, 3, 9, 5), 3.0))
    assert steps(g, y)["Attention"] == 1


def test_result_with_other_users_keeps_its_layout(steps):
    g = Graph()
    y = g.attend(g.scores())
    assert steps(g, y, g("Transpose", y, perm=SPLIT_HEADS)) == {"Attention": 1, "Transpose": 1}


def test_wrong_shapes_are_still_errors():
    g = Graph()
    model = make_model(g.nodes, g.feeds, [g.attend(g.scores())], dynamic=True)
    with pytest.raises(Exception, match="cannot be multiplied"):
        session(model).run(None, {**g.feeds, "x2": normal(g.rng, 2, 3, 1, 5)})


def softmax_on_another_axis(g):
    return [g("MatMul", g("Softmax", g.scores(), axis=2), g.normal(2, 3, 9, 5))]


def log_softmax(g):
    return [g("MatMul", g("LogSoftmax", g.scores()), g.normal(2, 3, 9, 5))]


def weights_on_the_right(g):
    return [g("MatMul", g.normal(2, 3, 5, 7), g("Softmax", g.scores()))]


def scores_are_an_output(g):
    scores = g.scores()
    return [g.attend(g("Mul", scores, 0.5)), scores]


def weights_are_an_output(g):
    weights = g("Softmax", g.scores())
    return [g("MatMul", g.zero_nan(weights), g.normal(2, 3, 9, 5)), weights]


def nan_becomes_one(g):
    return [g("MatMul", g.zero_nan(g("Softmax", g.scores()), 1.0), g.normal(2, 3, 9, 5))]


def factor_after_the_mask(g):
    return [g.attend(g("Mul", g("Add", g.scores(), g.normal(7, 9)), 0.5))]


def fill_is_no_scalar(g):
    return [g.attend(g("Where", g.feed(g.rng.random((7, 9)) < 0.5), g.scores(), g.normal(9)))]


def mask_has_five_axes(g):
    return [g.attend(g("Add", g.scores(), g.normal(2, 1, 1, 7, 9)))]


def values_are_a_vector(g):
    return [g("MatMul", g("Softmax", g.scores()), g.normal(9))]


def doubles(g):
    y = g.attend(g.scores())
    g.feeds = {name: array.astype(np.float64) for name, array in g.feeds.items()}
    return [y]


@pytest.mark.parametrize(
    "build",
    [
        softmax_on_another_axis,
        log_softmax,
        weights_on_the_right,
        scores_are_an_output,
        weights_are_an_output,
        nan_becomes_one,
        factor_after_the_mask,
        fill_is_no_scalar,
        mask_has_five_axes,
        values_are_a_vector,
        doubles,
    ],
)
def test_near_misses_are_left_alone(steps, build):
    g = Graph()
    assert "Attention" not in steps(g, *build(g))


@pytest.mark.parametrize(("attrs", "fuses"), [({}, False), ({"axis": 3}, True)])
def test_old_softmax_flattens_from_its_axis(steps, attrs, fuses):
    g = Graph()
    y = g("MatMul", g("Softmax", g.scores(), **attrs), g.normal(2, 3, 9, 5))
    assert ("Attention" in steps(g, y, opset=11)) == fuses
