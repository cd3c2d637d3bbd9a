"""Loop, Scan, sequences and optionals, and through them the executor. Models are in ONNX's text."""

import numpy as np
import onnx.parser
import pytest
from drawing import counting, draw_axis, draw_shape, draw_tensor, ints, seeded
from harness import LEVELS, REFUSALS, assert_matches, check, make_model, run, session
from onnx import helper


def parse(text, opset=21):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> test {text}')


def expect(text, *cases, opset=21):
    """Runs (feeds, outputs) cases in one session, twice over. Outputs may be an error's message."""
    for level in LEVELS:
        loaded = session(parse(text, opset), level)
        names = [port.name for port in loaded.get_inputs()]
        finished = []
        for inputs, expected in cases * 2:
            feeds = dict(zip(names, inputs, strict=True))
            if isinstance(expected, str):
                with pytest.raises(REFUSALS, match=expected):
                    loaded.run(None, feeds)
            else:
                finished.append((loaded.run(None, feeds), expected))
        del loaded
        for outputs, expected in finished:
            assert_matches(outputs, expected)


def count(n):
    return np.array(n, np.int64)


TRUE, FALSE = np.array(True), np.array(False)
X = counting(3) + 1


def test_loop_ends_by_count_or_condition():
    text = """(int64 n, bool start, int64 stop, float[3] x) => (y, rows, steps) {
        y, rows, steps = Loop(n, start, x) <body = g (i, c, v) => (more, w, float[3] row, i) {
            more = Less(i, stop)
            w = Add(v, x)
            row = Neg(v)
        }>
    }"""

    def after(n):
        return [X * (n + 1), -np.outer(counting(n) + 1, X), np.arange(n)]

    expect(
        text,
        ([count(3), TRUE, count(9), X], after(3)),
        ([count(2**63 - 1), TRUE, count(99), X], after(100)),
        ([count(3), FALSE, count(9), X], after(0)),
        ([count(-1), TRUE, count(9), X], after(0)),
    )


@pytest.mark.parametrize("controls", ["n, start", 'n, ""', '"", start', '"", ""'])
def test_loop_obeys_its_body_whatever_is_omitted(controls):
    text = f"""(int64 n, bool start) => (steps) <int64 two = {{2}}> {{
        steps = Loop({controls}) <body = g (i, c) => (more, i) {{ more = Less(i, two) }}>
    }}"""
    expect(text, ([count(9), TRUE], [ints(0, 1, 2)]))


def test_loop_gives_a_body_the_counter_rank_that_it_declares():
    text = """(int64[1] n) => (steps) {
        steps = Loop(n, "") <body = g (int64[1] i, bool[1] c) => (c, i) {}>
    }"""
    expect(text, ([ints(2)], [ints([0], [1])]), ([ints(0)], [np.zeros((0, 1), np.int64)]))


def test_loop_swaps_and_passes_on_values_that_it_did_not_make():
    text = """(int64 n, float[3] x, float[?] z) => (a, b, outer, fixed, outers, twins, twins2)
    <float[2] k = {7, 8}> {
        t = Neg(x)
        a, b, outer, fixed, outers, twins, twins2 = Loop(n, "", t, z, z, z) <
            body = g (i, c, p, q, r, s) => (c, q, p, t, k, t, twin, twin) { twin = Abs(t) }>
    }"""
    z = counting(5)

    def after(n):
        pair = [z, -X] if n % 2 else [-X, z]
        kept = [-X, np.float32([7, 8])] if n else [z, z]
        return [*pair, *kept, *(np.tile(row, (n, 1)) for row in (-X, X, X))]

    expect(text, *(([count(n), X, z], after(n)) for n in (3, 0, 2, 1)))


def test_loop_carries_shapes_and_ranks_that_change():
    text = """(int64 n, float[1] x) => (long, deep, sizes) <int64[1] zero = {0}> {
        long, deep, sizes = Loop(n, "", x, x) <
            body = g (i, c, float[1] u, float[1] v) => (c, float[1] u2, float[1] v2, size) {
                size = Shape(u)
                ones = ConstantOfShape <value = float[1] {1}> (size)
                more = Add(u, ones)
                u2 = Concat <axis = 0> (u, more)
                v2 = Unsqueeze(v, zero)
            }>
    }"""

    def after(n):
        long = np.float32([1 + i.bit_count() for i in range(2**n)])
        return [long, X[:1].reshape([1] * (n + 1)), 2 ** np.arange(n)[:, None]]

    expect(text, *(([count(n), X[:1]], after(n)) for n in (4, 1, 7)))


def test_nested_loops_capture_from_every_level():
    text = """(int64 n, float[?] x) => (y, totals) <int64 two = {2}> {
        t = Neg(x)
        y, totals = Loop(n, "", x) <body = outer (i, c, v) => (c, w, total) {
            u = Add(t, t)
            w = Loop(i, "", v) <body = inner (j, d, p) => (d, q) {
                rest = Mod(j, two)
                odd = Cast <to = 9> (rest)
                q = If(odd) <then_branch = a () => (r) { r = Add(p, u) },
                             else_branch = b () => (s) { s = Mul(p, x) }>
            }>
            total = ReduceSum <keepdims = 0> (w)
        }>
    }"""

    def after(n, x):
        v, totals = x, []
        for i in range(n):
            for j in range(i):
                v = v - 2 * x if j % 2 else v * x
            totals.append(v.sum())
        return [v, np.float32(totals)]

    expect(text, *(([count(n), x], after(n, x)) for n, x in [(5, X), (3, counting(40)), (0, X)]))


def test_an_error_in_a_body_leaves_the_session_usable():
    text = """(int64 n, string[3] x) => (items, picked) {
        empty = SequenceEmpty <dtype = 8> ()
        items, picked = Loop(n, "", empty) <body = g (i, c, s) => (c, s2, item) {
            item = Gather(x, i)
            s2 = SequenceInsert(s, item)
        }>
    }"""
    words = np.array(["a", "bb", ""], object)
    good = [[np.array(word, object) for word in words], words]
    expect(text, ([count(4), words], r"\(Loop\).*\(Gather\).*index 3"), ([count(3), words], good))


@pytest.mark.parametrize(
    ("results", "message"),
    [
        ("c, v, grown", r"output 2 of the body must stay int64\[0\], but is a tensor int64\[1\]"),
        ("c, i, v", "must stay a tensor of float, but became a tensor of int64"),
        ("i, v, v", "the condition must be one bool"),
        ("c, v, items", "must be a tensor"),
        ("c, v", "must have 3 inputs and 3 outputs, but has 3 and 2"),
    ],
)
def test_loop_refuses_a_bad_body(results, message):
    text = f"""(int64 n, float[3] x) => (y, z) <int64 zero = {{0}}, int64 one = {{1}}> {{
        y, z = Loop(n, "", x) <body = g (i, c, v) => ({results}) {{
            grown = Range(zero, i, one)
            items = SequenceConstruct(v)
        }}>
    }}"""
    with pytest.raises(REFUSALS, match=message):
        session(parse(text)).run(None, {"n": count(2), "x": X})


def test_a_long_loop_grows_stacks_and_sequences():
    text = """(int64 n) => (joined, stacked) {
        empty = SequenceEmpty <dtype = 7> ()
        items, stacked = Loop(n, "", empty) <body = g (i, c, s) => (c, s2, i) {
            s2 = SequenceInsert(s, i)
        }>
        joined = ConcatFromSequence <axis = 0, new_axis = 1> (items)
    }"""
    expect(text, ([count(50_000)], [np.arange(50_000)] * 2))


def test_loop_carries_an_optional_that_empties():
    text = """(int64 n, float[3] x) => (optional(float[3]) y, flags) {
        full = Optional(x)
        y, flags = Loop(n, "", full) <body = g (i, c, optional(float[3]) v) => (c, w, has) {
            has = OptionalHasElement(v)
            w = If(has) <then_branch = a () => (none) { none = Optional <type = float[3]> () },
                         else_branch = b () => (some) { some = Optional(x) }>
        }>
    }"""
    expect(
        text,
        ([count(3), X], [None, np.array([True, False, True])]),
        ([count(2), X], [X, np.array([True, False])]),
    )


def test_optional_inputs():
    text = """(optional(float[?]) x, optional(seq(float[?])) s) => (y, length) {
        t = OptionalGetElement(x)
        y = Neg(t)
        has = OptionalHasElement(s)
        length = If(has) <
            then_branch = a () => (n) { items = OptionalGetElement(s)  n = SequenceLength(items) },
            else_branch = b () => (none) <int64 none = {-1}> {}>
    }"""
    expect(
        text,
        ([X, [X, X]], [-X, count(2)]),
        ([None, None], "the optional is empty"),
        ([X[:2], None], [-X[:2], count(-1)]),
        ([X, []], [-X, count(0)]),
    )


@seeded
def test_scan(rng):
    length, shape = int(rng.integers(0, 5)), draw_shape(rng, 0, 2)
    a, b = (draw_tensor(rng, [length, *shape], np.int32) for _ in range(2))
    state = draw_tensor(rng, shape, np.int32)
    axes, turns = [draw_axis(rng, a.ndim) for _ in range(4)], rng.integers(0, 2, 4).tolist()
    text = """g (s, p, q) => (s2, s2, p) { d = Sub(p, q)  s2 = Add(s, d) }"""
    attrs = {
        "body": onnx.parser.parse_graph(text),
        "num_scan_inputs": 2,
        "scan_input_axes": axes[:2],
        "scan_output_axes": axes[2:],
        "scan_input_directions": turns[:2],
        "scan_output_directions": turns[2:],
    }
    sums = state + np.cumsum(a - b, 0, np.int32)
    laid_out = [
        np.moveaxis(x[::-1] if turn else x, 0, axis)
        for x, axis, turn in zip([a, b, sums, a], axes, turns, strict=True)
    ]
    inputs, expected = [state, *laid_out[:2]], [sums[-1] if length else state, *laid_out[2:]]
    if length:
        check("Scan", inputs, attrs, outputs=3, expected=expected)
    else:
        assert_matches(run("Scan", inputs, attrs, outputs=3), expected)


@pytest.mark.parametrize("direction", [0, 1])
def test_scan_with_batches(direction):
    text = f"""(int64[?] lengths, float[?, 2] s, float[?, ?, 2] x) => (last, sums) {{
        last, sums = Scan(lengths, s, x) <num_scan_inputs = 1, directions = [{direction}],
            body = g (v, item) => (w, w) {{ w = Add(v, item) }}>
    }}"""
    state, x = counting(4, 2), counting(4, 3, 2)

    def case(*lengths):
        last, sums = state.copy(), np.zeros_like(x)
        for batch, length in enumerate(lengths):
            for step, item in enumerate(x[batch, :length][:: -1 if direction else 1]):
                last[batch] += item
                sums[batch, step] = last[batch]
        return [ints(*lengths), state, x], [last, sums]

    expect(
        text,
        case(3, 3, 3, 3),
        case(0, 2, 0, 1),
        case(0, 0, 0, 0),
        ([ints(1, 1, 1, 4), state, x], "length 4 is outside"),
        ([ints(1, 1, 1, 1), state[:3], x], "the batch size is 4"),
        opset=8,
    )


def test_scan_refuses_sizes_that_disagree():
    text = """(float[?] s, float[?, ?] x, float[?] z) => (last) {
        last = Scan(s, x, z) <num_scan_inputs = 2, body = g (v, p, q) => (w) { w = Add(v, p) }>
    }"""
    x = counting(2, 3)
    expect(
        text,
        ([X, x, X], "has size 3, but the length is 2"),
        ([X[:1], x, X[:2]], r"must stay float\[1\]"),
        ([X, x, X[:2]], [X + x.sum(0)]),
    )


def test_sequence_map():
    text = """(seq(float[?]) a, seq(float[?]) b, float k) => (sums, sizes) {
        sums, sizes = SequenceMap(a, b, k) <body = g (p, q, r) => (sum, size) {
            sum = Sum(p, q, r, k)
            size = Size(p)
        }>
    }"""
    one, items = np.array(1, np.float32), [X, X[:0], counting(7)]
    expect(
        text,
        ([items, items, one], [[2 * x + 2 for x in items], [count(x.size) for x in items]]),
        ([items, items[:2], one], "input 1 has 2 items, but input 0 has 3"),
        ([[], [], one], [[], []]),
    )


def test_editing_a_sequence_leaves_its_other_users_alone():
    text = """(seq(float[?]) fed, float[?] x, int64 at) => (s, a, b, c, d, e, item, length) {
        s = SequenceInsert(fed, x)
        t = Neg(x)
        a = SequenceInsert(s, x)
        b = SequenceInsert(s, t)
        short = SequenceErase(s)
        c = SequenceInsert(short, t)
        d = SequenceInsert(s, t, at)
        e = SequenceErase(s, at)
        item = SequenceAt(s, at)
        length = SequenceLength(e)
    }"""

    def case(fed, at):
        s = [*fed, X]
        place = at % len(s)
        edits = [[*s, X], [*s, -X], [*fed, -X], [*s[:at], -X, *s[at:]], s[:place] + s[place + 1 :]]
        return [fed, X, count(at)], [s, *edits, s[at], count(len(fed))]

    fed = [counting(1), counting(2)]
    expect(
        text,
        *(case(fed, at) for at in range(-3, 3)),
        case([], 0),
        ([fed, X, count(3)], "position 3 is out of range for a sequence of 3"),
        ([fed, X, count(-4)], "position -4 is out of range"),
    )


@seeded
@pytest.mark.parametrize("form", ["sizes", "size", "slices", "squeezed"])
def test_split_to_sequence_and_back(rng, form):
    x = draw_tensor(rng, draw_shape(rng, may_be_empty=False))
    axis = draw_axis(rng, x.ndim)
    size = x.shape[axis]
    cuts, constants = range(1, size), {}
    if form == "sizes":
        cuts = np.sort(rng.integers(0, size + 1, 3))
        constants = {"split": np.diff([0, *cuts, size])}
    elif form == "size":
        cuts, constants = range(2, size, 2), {"split": np.array(2, np.int32)}
    squeezes = int(form == "squeezed")
    parts = [part.squeeze(axis) if squeezes else part for part in np.split(x, cuts, axis)]
    keepdims = int(form == "slices")
    nodes = [
        helper.make_node("SplitToSequence", ["x", *constants], ["s"], axis=axis, keepdims=keepdims),
        helper.make_node("ConcatFromSequence", ["s"], ["y"], axis=axis, new_axis=squeezes),
    ]
    model = make_model(nodes, {"x": x}, ["s", "y"], constants)
    assert_matches(session(model).run(None, {"x": x}), [parts, x])


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = SequenceAt(x, zero)", "must be a sequence"),
        ("y = Neg(s)", "must be a tensor"),
        ("y = SequenceInsert(s, zero)", "has type int64"),
        ("y = SequenceConstruct(x, zero)", "has type int64"),
        ("e = SequenceEmpty()  y = SequenceErase(e)", "out of range for a sequence of 0"),
        ("e = SequenceEmpty()  y = ConcatFromSequence <axis = 0> (e)", "the sequence is empty"),
        ("y = ConcatFromSequence <axis = 0, new_axis = 1> (s)", "item 1 has shape"),
        ("y = ConcatFromSequence <axis = 1> (s)", "axis 1 is out of range"),
        ("y = SplitToSequence(x, zero)", r"parts of sizes \[0\]"),
        ("y = SplitToSequence(x, sizes)", r"parts of sizes \[4,-1\]"),
        ("y = Optional()", "type"),
    ],
)
def test_refusals(nodes, message):
    text = f"""(seq(float[?]) s, float[3] x) => (y)
        <int64 zero = {{0}}, int64[2] sizes = {{4, -1}}> {{ {nodes} }}"""
    with pytest.raises(REFUSALS, match=message):
        session(parse(text)).run(None, {"s": [X, X[:1]], "x": X})
