"""The attention operators of com.microsoft, against onnxruntime."""

import numpy as np
import onnx
import pytest
from harness import check, normal, onnxruntime_oracle, run
from test_attention import CLOSE, NARROW, merge_heads, through_float32, zeros

DOMAIN = {"domain": "com.microsoft", "opset": 1}


def compare(op, inputs, attrs, outputs=1, expected=onnxruntime_oracle):
    while inputs[-1] is None:
        inputs = inputs[:-1]
    check(op, inputs, attrs, expected=expected, outputs=outputs, **DOMAIN, **CLOSE)


def maybe(rng, value):
    return value if rng.random() < 0.5 else None


def some_of(rng, **attrs):
    return {name: value for name, value in attrs.items() if rng.random() < 0.4}


def draw_score_bias(rng, batch, heads, queries, keys):
    return maybe(rng, normal(rng, rng.choice([1, batch]), rng.choice([1, heads]), queries, keys))


def draw_padding(rng, batch, queries, keys, has_starts):
    """Every query keeps a key, even under causality."""
    ends = rng.integers(1, keys + 1, batch)
    flags = [rng.integers(2, size=shape) for shape in [(batch, keys), (batch, queries, keys)]]
    for each in flags:
        each[..., 0] = 1
    forms = [None, ends, *flags]
    if has_starts:
        forms.append(np.concatenate([ends, rng.integers(ends)]))
    form = forms[rng.integers(len(forms))]
    return None if form is None else form.astype(np.int32)


@pytest.mark.parametrize("seed", range(40))
def test_attention(seed):
    rng = np.random.default_rng(seed)
    batch, heads, features, depth, width = map(int, rng.integers(1, [4, 4, 30, 20, 20]))
    rows, past = rng.choice([1, 5, 33]), rng.choice([0, 0, 6])
    attrs = {
        "num_heads": heads,
        **some_of(rng, scale=0.2, unidirectional=1, mask_filter_value=-3.0),
    }
    width = depth if past or seed % 2 else width
    if width != depth:
        attrs["qkv_hidden_sizes"] = [heads * depth, heads * depth, heads * width]
    columns = heads * (2 * depth + width)
    inputs = [
        normal(rng, batch, rows, features),
        normal(rng, features, columns) / 4,
        normal(rng, columns),
        draw_padding(rng, batch, rows, past + rows, "unidirectional" not in attrs),
        normal(rng, 2, batch, heads, past, depth) if past else None,
        None if past else draw_score_bias(rng, batch, heads, rows, rows),
    ]
    outputs = 2 if past else 1
    compare("Attention", inputs, attrs, outputs)
    if not past and seed < 6:  # keys that enter a state are rounded on the way
        through_float32("Attention", inputs, attrs, *NARROW[seed % 2], **DOMAIN)


@pytest.mark.parametrize("seed", range(50))
def test_multi_head_attention(seed):
    rng = np.random.default_rng(seed)
    batch, heads, depth, width = map(int, rng.integers(1, [4, 4, 20, 20]))
    queries, past = rng.choice([1, 5, 33]), rng.choice([0, 0, 6])
    attrs = {
        "num_heads": heads,
        **some_of(rng, scale=0.2, unidirectional=1, mask_filter_value=-3.0),
    }
    keys = queries if past or "unidirectional" in attrs else rng.integers(1, 40)
    is_cached = not past and seed % 3 == 0
    width = depth if past or is_cached else width
    k, v = normal(rng, batch, heads, keys, depth), normal(rng, batch, heads, keys, width)
    inputs = [
        normal(rng, batch, queries, heads * depth),
        *(x if is_cached else merge_heads(x) for x in (k, v)),
        maybe(rng, normal(rng, heads * (2 * depth + width))),
        draw_padding(rng, batch, queries, past + keys, has_starts=False),
        draw_score_bias(rng, batch, heads, queries, past + keys),
        *(normal(rng, batch, heads, past, depth) if past else None for _ in range(2)),
    ]
    compare("MultiHeadAttention", inputs, attrs, 3 if past else 1)
    if seed < 2:
        through_float32("MultiHeadAttention", inputs, attrs, *NARROW[seed], **DOMAIN)


def test_multi_head_attention_reports_scores():
    rng = np.random.default_rng(0)
    inputs = [*(normal(rng, 2, 5, 8) for _ in range(3)), None, None, normal(rng, 2, 2, 5, 5)]

    def oracle(model, feeds):
        model.graph.output[3].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
        return onnxruntime_oracle(model, feeds)

    compare("MultiHeadAttention", inputs, {"num_heads": 2}, outputs=4, expected=oracle)


@pytest.mark.parametrize("first_packed", [0, 1])
def test_multi_head_attention_on_packed_operands(first_packed):
    rng = np.random.default_rng(0)
    parts = normal(rng, 2, 9, 3, 3, 4)
    plain = [parts[:, :, :, i].reshape(2, 9, 12) for i in range(3)]
    for bias in (None, normal(rng, 36)):
        expected = run("MultiHeadAttention", [*plain, bias], {"num_heads": 3}, **DOMAIN)
        packed = [*plain[:first_packed], parts[:, :, :, first_packed:], None, None][:3]
        compare("MultiHeadAttention", [*packed, bias], {"num_heads": 3}, expected=expected)


def draw_group_query(rng, stage):
    """A prompt, its continuation or a decoding step; the cache may have room to spare."""
    batch, kv_heads, group = map(int, rng.integers(1, [4, 3, 5]))
    batch = 1 if stage == "continuation" else batch
    heads, depth = kv_heads * group, int(rng.choice([16, 48, 64]))
    rows = 1 if stage == "decoding" else rng.choice([2, 37])
    past = 0 if stage == "prompt" else rng.choice([3, 300])
    total = past + rows
    lengths = np.full(batch, total)
    if stage == "decoding":
        lengths[1:] = rng.integers(1, total + 1, batch - 1)
    attrs = {"num_heads": heads, "kv_num_heads": kv_heads}
    attrs |= some_of(rng, scale=0.2, softcap=2.0, smooth_softmax=1, do_rotary=1)
    attrs |= some_of(rng, local_window_size=int(rng.choice([1, 5, 70])), rotary_interleaved=1)
    operands = [normal(rng, batch, rows, count * depth) for count in (heads, kv_heads, kv_heads)]
    if rng.random() < 0.5:
        operands = [np.concatenate(operands, axis=2), None, None]
    capacity = rng.choice([past, total + 4])
    caches = [normal(rng, batch, kv_heads, capacity, depth) if capacity else None for _ in range(2)]
    rotation = [None] * 3
    if "do_rotary" in attrs:
        angles = normal(rng, total + 4, rng.choice([8, depth // 2]))
        positions = rng.integers(total - rows + 4, size=(batch, 1)) + np.arange(rows)
        rotation = [np.cos(angles), np.sin(angles), maybe(rng, positions)]
    sizes = [(lengths - 1).astype(np.int32), np.array(total, np.int32)]
    bias, sinks = draw_score_bias(rng, batch, heads, rows, total), maybe(rng, normal(rng, heads))
    return [*operands, *caches, *sizes, *rotation, bias, sinks], attrs


@pytest.mark.parametrize("stage", ["prompt", "continuation", "decoding"])
@pytest.mark.parametrize("seed", range(20))
def test_group_query_attention(seed, stage):
    inputs, attrs = draw_group_query(np.random.default_rng(seed), stage)
    compare("GroupQueryAttention", inputs, attrs, outputs=3)


@pytest.mark.parametrize("stage", ["prompt", "decoding"])
def test_group_query_attention_in_float16(stage):
    inputs, attrs = draw_group_query(np.random.default_rng(1), stage)
    attrs["do_rotary"] = 0  # rotated keys are rounded on their way into the cache
    through_float32("GroupQueryAttention", inputs, attrs, *NARROW[0], outputs=3, **DOMAIN)


def int32(*values):
    return np.array(values, np.int32)


GROUP = {"num_heads": 2, "kv_num_heads": 1}


@pytest.mark.parametrize(
    "attrs",
    [{"qk_output": 2}, {"causal": 0}, {"qk_output": 1, "local_window_size": 2, "softcap": 1.0}],
)
def test_group_query_attention_options(attrs):
    rng = np.random.default_rng(0)
    inputs = [
        normal(rng, 1, 5, 32),
        *[None] * 4,
        int32(4),
        int32(5),
        *[None] * 3,
        normal(rng, 1, 1, 5, 5),
    ]
    compare("GroupQueryAttention", inputs, GROUP | attrs, outputs=3 + ("qk_output" in attrs))


@pytest.mark.parametrize("past", [0, 6])
def test_group_query_attention_on_padded_sequences(past):
    rng = np.random.default_rng(0)
    x, cache, counts = normal(rng, 2, 5, 32), normal(rng, 2, 1, past, 8), int32(5, 2)
    inputs = [x, None, None, cache, cache, counts + past - 1, int32(past + 5)]
    inputs += [*[None] * 9, counts] if past else []
    y, keys, _ = run("GroupQueryAttention", inputs, GROUP, outputs=3, **DOMAIN)
    alone = [x[1:, :2], None, None, cache[1:], cache[1:], int32(past + 1), int32(past + 2)]
    compare("GroupQueryAttention", alone, GROUP, expected=[y[1:, :2]])
    np.testing.assert_array_equal(keys[1, 0, past : past + 2], x[1, :2, 16:24])


@pytest.mark.parametrize("seed", range(16))
def test_rotary_embedding(seed):
    rng = np.random.default_rng(seed)
    batch, heads, rows, pairs = map(int, rng.integers(1, [3, 4, 9, 40]))
    attrs = {"interleaved": seed % 2}
    attrs |= {"rotary_embedding_dim": 2 * pairs, "num_heads": heads} if seed % 3 == 0 else {}
    x = normal(rng, batch, heads, rows, 2 * pairs + 6 * ("num_heads" in attrs))
    positions = rng.integers(12, size=(batch, rows) if rng.random() < 0.5 else 1)
    tables = [normal(rng, 20, pairs) for _ in range(2)]
    compare("RotaryEmbedding", [merge_heads(x) if seed < 10 else x, positions, *tables], attrs)


def test_recurrent_operators():
    rng = np.random.default_rng(0)
    shapes = [(2, 5, 16), (2, 5, 8), (2, 5, 6), (2, 1, 8, 6), (2, 5, 1), (2, 5, 1)]
    inputs = [normal(rng, *shape) / 3 for shape in shapes]
    compare("LinearAttention", inputs, {"q_num_heads": 2, "kv_num_heads": 1}, outputs=2)
    inputs = [normal(rng, *shape) for shape in [(2, 5, 9), (5, 1, 4), (5,), (2, 5, 3)]]
    compare("CausalConvWithState", inputs, {"activation": "silu", "ndim": 1}, outputs=2)


STEP = [(1, 1, 32), None, None, (1, 1, 3, 8), (1, 1, 3, 8)]
TWO_HEADS = {"num_heads": 2}


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "message"),
    [
        ("Attention", [(1, 3, 4), (5, 12)], TWO_HEADS, "weights must have shape"),
        ("Attention", [(1, 3, 4), (4, 9)], TWO_HEADS, "not a multiple"),
        ("Attention", [(1, 3, 4), (4, 12), (11,)], TWO_HEADS, "bias must have shape"),
        ("Attention", [(1, 3, 4), (4, 12), None, int32(1, 1, 1)], TWO_HEADS, "padding mask"),
        ("Attention", [(1, 3, 4), (4, 12), None, None, (2, 1, 2, 3, 3)], TWO_HEADS, "past must"),
        ("Attention", [(1, 3, 4), (4, 12)], TWO_HEADS | {"qkv_hidden_sizes": [2, 4, 6]}, "qkv_"),
        ("Attention", [(1, 3, 4), (4, 12)], TWO_HEADS | {"do_rotary": 1}, "not supported"),
        ("Attention", [(1, 3, 4), (4, 12)], {"num_heads": 0}, "num_heads"),
        ("MultiHeadAttention", [(1, 3, 4)], TWO_HEADS, "packed input must have shape"),
        ("MultiHeadAttention", [*[(1, 3, 4)] * 3, (4,)], TWO_HEADS, "bias must have shape"),
        ("MultiHeadAttention", [*[(1, 3, 4)] * 3, None, int32([1, 1])], TWO_HEADS, "broadcast"),
        ("GroupQueryAttention", STEP, GROUP, "are required"),
        ("GroupQueryAttention", [*STEP, int32(4), int32(4)], GROUP, "total_sequence_length is 4"),
        ("GroupQueryAttention", [*STEP, int32(-2), int32(4)], GROUP, r"seqlens_k\[0\] is -2"),
        ("GroupQueryAttention", [*STEP, int32(5), int32(6)], GROUP, "needs 5 past tokens"),
        ("GroupQueryAttention", [*STEP, int32(3), int32(-1)], GROUP, "negative"),
        ("GroupQueryAttention", [*STEP, int32(3, 3), int32(4)], GROUP, "seqlens_k must have"),
        (
            "GroupQueryAttention",
            [*STEP, int32(3), int32(4), (3, 4), (3, 4)],
            GROUP | {"do_rotary": 1},
            "position 3 is outside",
        ),
        (
            "GroupQueryAttention",
            [*STEP, int32(3), int32(4), (9, 5), (9, 5)],
            GROUP | {"do_rotary": 1},
            "too wide",
        ),
        ("RotaryEmbedding", [(1, 3, 8), np.array([3]), (5, 2), (5, 2)], {}, "position 5"),
    ],
)
def test_refusals(op, inputs, attrs, message):
    with pytest.raises(Exception, match=message):
        run(op, zeros(*inputs), attrs, **DOMAIN)
