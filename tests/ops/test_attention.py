"""ONNX's attention operators and their kin."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from harness import (
    assert_matches,
    check,
    node_model,
    normal,
    onnxruntime_oracle,
    reference_oracle,
    run,
    session,
)
from onnx import helper

CLOSE = {"rtol": 1e-4, "atol": 2e-5}
NARROW = [(np.float16, 2e-3), (ml_dtypes.bfloat16, 2e-2)]


def merge_heads(x):
    batch, heads, rows, columns = x.shape
    return x.transpose(0, 2, 1, 3).reshape(batch, rows, heads * columns)


def through_float32(op, inputs, attrs, dtype, tolerance, **options):
    """A narrow type gives the float32 result, rounded."""

    def as_type(arrays, old, new):
        return [x.astype(new) if x is not None and x.dtype == old else x for x in arrays]

    narrow = as_type(inputs, np.float32, dtype)
    wide = run(op, as_type(narrow, dtype, np.float32), attrs, **options)
    expected = as_type(wide, np.float32, dtype)
    check(op, narrow, attrs, expected=expected, rtol=tolerance, atol=1e-4, **options)


def attention_by_definition(q, k, v, bias, attrs):
    """The result and the four stages of the scores, in float64."""
    k, v = (np.repeat(x, q.shape[1] // k.shape[1], axis=1).astype(np.float64) for x in (k, v))
    scaled = q @ k.swapaxes(2, 3) * attrs.get("scale", max(q.shape[3], 1) ** -0.5)
    cap = attrs.get("softcap")
    capped = cap * np.tanh(scaled / cap) if cap else scaled
    masked = capped + bias
    weights = np.exp(masked - masked.max(-1, keepdims=True, initial=-1e30))
    weights /= np.maximum(weights.sum(-1, keepdims=True), 1e-30)
    return weights @ v, [scaled, capped, masked, weights]


def draw_mask(rng, scores_shape, dtype):
    """A mask that may be short, and the bias that it stands for."""
    *leading, total = scores_shape
    width = total if rng.random() < 0.7 else rng.integers(1, total + 1)
    shape = [*(size if rng.random() < 0.6 else 1 for size in leading[rng.integers(4) :]), width]
    bias = np.full([*shape[:-1], total], -np.inf)
    if rng.random() < 0.5:
        mask = rng.random(shape) < 0.7
        bias[..., :width][mask] = 0
    else:
        mask = bias[..., :width] = normal(rng, *shape, dtype=dtype)
    return mask, bias


@pytest.mark.parametrize("seed", range(80))
def test_attention(seed):
    rng = np.random.default_rng(seed)
    dtype = np.float64 if seed % 4 == 0 else np.float32
    batch, kv_heads, group, depth, width = rng.integers(1, [3, 3, 4, 70, 80])
    queries, keys = rng.choice([1, 2, 9, 40]), rng.choice([1, 7, 45, 560])
    past = rng.choice([0, 0, 3, 270])
    q = normal(rng, batch, kv_heads * group, queries, depth, dtype=dtype)
    k, v = (normal(rng, batch, kv_heads, past + keys, n, dtype=dtype) for n in (depth, width))
    attrs = {"is_causal": int(rng.random() < 0.5), "qk_matmul_output_mode": int(rng.integers(4))}
    attrs |= {name: x for name, x in [("scale", 0.25), ("softcap", 1.5)] if rng.random() < 0.4}

    positions = np.arange(past + keys)
    mask, bias = draw_mask(rng, [*q.shape[:3], past + keys], dtype) if seed % 3 else (None, 0)
    lengths = rng.integers(keys + 1, size=batch) if not past and rng.random() < 0.4 else None
    if lengths is not None:
        bias = bias + np.where(positions < lengths[:, None, None, None], 0, -np.inf)
    if attrs["is_causal"]:
        first = past if lengths is None else lengths[:, None, None, None] - queries
        bias = bias + np.where(positions <= first + np.arange(queries)[:, None], 0, -np.inf)
    y, stages = attention_by_definition(q, k, v, bias, attrs)

    inputs = [q, k[:, :, past:], v[:, :, past:]]
    if rng.random() < 0.5:
        inputs, y = [merge_heads(x) for x in inputs], merge_heads(y)
        attrs |= {"q_num_heads": int(kv_heads * group), "kv_num_heads": int(kv_heads)}
    inputs += [mask, *(x[:, :, :past] if past else None for x in (k, v)), lengths]
    expected = [y, k, v, stages[attrs["qk_matmul_output_mode"]]][: rng.choice([1, 3, 4])]
    expected = [x.astype(dtype) for x in expected]
    close = CLOSE if dtype == np.float32 else {"rtol": 1e-11, "atol": 1e-12}
    check("Attention", inputs, attrs, expected=expected, opset=24, outputs=len(expected), **close)


@pytest.mark.parametrize(("dtype", "tolerance"), NARROW)
@pytest.mark.parametrize("queries", [1, 20])
@pytest.mark.parametrize("outputs", [1, 4])
def test_attention_in_narrow_types(dtype, tolerance, queries, outputs):
    rng = np.random.default_rng(0)
    inputs = [normal(rng, 2, queries, 64), normal(rng, 2, 530, 32), normal(rng, 2, 530, 24)]
    inputs.append(normal(rng, queries, 530))
    attrs = {"q_num_heads": 4, "kv_num_heads": 2}
    through_float32("Attention", inputs, attrs, dtype, tolerance, opset=23, outputs=outputs)


@pytest.mark.parametrize("value_dtype", [np.float16, np.float64])
def test_attention_with_values_of_another_type(value_dtype):
    rng = np.random.default_rng(0)
    q, k, v = (normal(rng, 1, 2, 9, 8, dtype=t) for t in (np.float32, np.float32, value_dtype))
    check("Attention", [q, k, v], opset=23, outputs=3, **CLOSE)


@pytest.mark.parametrize("queries", [1, 20])
def test_attention_never_reads_the_padding_of_a_cache(queries):
    rng = np.random.default_rng(0)
    q, k, v = normal(rng, 1, 2, queries, 8), normal(rng, 1, 2, 40, 8), normal(rng, 1, 2, 40, 8)
    expected = run("Attention", [q, k[:, :, :21], v[:, :, :21]], opset=24)
    k[:, :, 21:] = v[:, :, 21:] = np.nan
    check("Attention", [q, k, v, None, None, None, np.array([21])], expected=expected, opset=24)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_attention_keeps_nan_to_its_query(dtype, poison):
    rng = np.random.default_rng(0)
    q, k, v = (normal(rng, 1, 1, 9, 4, dtype=dtype) for _ in range(3))
    q[0, 0, 3, 1] = poison
    check("Attention", [q, k, v], opset=23, **CLOSE)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("axis", range(5))
def test_attention_on_empty_tensors(axis, dtype):
    batch, queries, keys, depth, width = (0 if i == axis else 8 for i in range(5))
    rng = np.random.default_rng(0)
    sizes = [(queries, depth), (keys, depth), (keys, width)]
    q, k, v = (normal(rng, batch, 2, *size, dtype=dtype) for size in sizes)
    y, stages = attention_by_definition(q, k, v, 0, {})
    expected = [x.astype(dtype) for x in (y, k, v, stages[0])]
    check("Attention", [q, k, v], expected=expected, opset=23, outputs=4, **CLOSE)


@pytest.mark.parametrize(("opset", "seen"), [(23, 6), (24, 1)])
def test_attention_with_a_mask_one_key_wide(opset, seen):
    rng = np.random.default_rng(0)
    q, k, v = (normal(rng, 1, 2, 6, 4) for _ in range(3))
    expected = run("Attention", [q, k[:, :, :seen], v[:, :, :seen]], opset=opset)
    check("Attention", [q, k, v, np.ones((6, 1), bool)], expected=expected, opset=opset)


def test_attention_follows_the_errata_as_onnxruntime_does():
    """Queries end at the cache's length, and one that sees no key gives zeros."""
    rng = np.random.default_rng(0)
    q, k, v = normal(rng, 3, 2, 4, 8), normal(rng, 3, 2, 9, 8), normal(rng, 3, 2, 9, 8)
    inputs = [q, k, v, None, None, None, np.array([9, 6, 2])]
    check("Attention", inputs, {"is_causal": 1}, expected=onnxruntime_oracle, opset=24)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("wanted", [1, 2, 3])
def test_attention_with_only_a_later_output_in_use(wanted, dtype):
    rng = np.random.default_rng(0)
    q, k, v, past = (normal(rng, 1, 2, 9, 4, dtype=dtype) for _ in range(4))
    inputs, attrs = [q, k, v, None, past, past], {"qk_matmul_output_mode": 3}
    model, feeds = node_model("Attention", inputs, attrs, opset=23, outputs=4)
    del model.graph.output[wanted + 1 :], model.graph.output[:wanted]
    assert_matches(session(model).run(None, feeds), reference_oracle(model, feeds))


def zeros(*shapes):
    return [np.zeros(x, np.float32) if isinstance(x, tuple) else x for x in shapes]


QKV = [(1, 2, 3, 4)] * 3


@pytest.mark.parametrize(
    ("inputs", "attrs", "message"),
    [
        ([(1, 3, 8)] * 3, {}, "number of heads must be given"),
        ([(1, 3, 8)] * 3, {"q_num_heads": 3, "kv_num_heads": 1}, "does not hold 3 heads"),
        ([(1, 3, 3, 4), *QKV[1:]], {}, "not a multiple"),
        ([QKV[0], (1, 0, 3, 4), (1, 0, 3, 4)], {}, "not a multiple"),
        ([(1, 2, 3, 5), *QKV[1:]], {}, "head sizes"),
        ([*QKV[1:], (1, 2, 4, 4)], {}, "lengths of key and value"),
        ([*QKV, (3, 4)], {}, "does not broadcast"),
        ([*QKV, None, QKV[0]], {}, "together"),
        ([*QKV, None, QKV[0], (1, 2, 2, 4)], {}, "past_value must have shape"),
        ([*QKV, None, None, None, np.array([4])], {}, "outside"),
        (QKV, {"qk_matmul_output_mode": 4}, "qk_matmul_output_mode"),
    ],
)
def test_attention_refuses(inputs, attrs, message):
    with pytest.raises(Exception, match=message):
        run("Attention", zeros(*inputs), attrs, opset=24)


@pytest.mark.parametrize("seed", range(24))
def test_rotary_embedding(seed):
    rng = np.random.default_rng(seed)
    batch, heads, rows, pairs = map(int, rng.integers(1, [3, 4, 9, 40]))
    kept = int(rng.choice([0, 6]))
    x = normal(rng, batch, heads, rows, 2 * pairs + kept)
    attrs = {"interleaved": seed % 2, "rotary_embedding_dim": 2 * pairs if kept else 0}
    if rng.random() < 0.5:
        x, attrs["num_heads"] = merge_heads(x), heads
    tokens = (rng.choice([1, batch]), rows)
    positions = rng.integers(11, size=tokens) if seed % 3 else None
    tables = [normal(rng, *(tokens if positions is None else [11]), pairs) for _ in range(2)]
    check("RotaryEmbedding", [x, *tables, positions], attrs, opset=23)
    if seed < 2:
        through_float32("RotaryEmbedding", [x, *tables, positions], attrs, *NARROW[seed], opset=23)


@pytest.mark.parametrize(
    ("inputs", "attrs", "message"),
    [
        ([(1, 2, 1, 4), (5, 2), (5, 2), np.array([[5]])], {}, "position 5 is outside"),
        ([(1, 2, 1, 4), (5, 2), (5, 2), np.array([[-1]])], {}, "position -1 is outside"),
        ([(1, 2, 1, 4), (5, 1), (5, 1), np.array([[0]])], {}, "cos_cache must have shape"),
        ([(1, 2, 1, 4), (5, 2), (4, 2), np.array([[0]])], {}, "sin_cache must have shape"),
        ([(1, 2, 2, 4), (5, 2), (5, 2), np.array([[0]])], {}, "position_ids must have shape"),
        ([(1, 2, 1, 5), (1, 1, 2), (1, 1, 2)], {}, "even"),
        ([(1, 2, 1, 4), (1, 1, 3), (1, 1, 3)], {"rotary_embedding_dim": 6}, "fit in a head"),
        ([(1, 1, 8), (1, 1, 2), (1, 1, 2)], {}, "number of heads"),
    ],
)
def test_rotary_embedding_refuses(inputs, attrs, message):
    with pytest.raises(Exception, match=message):
        run("RotaryEmbedding", zeros(*inputs), attrs, opset=23)


@pytest.mark.parametrize("seed", range(24))
def test_linear_attention(seed):
    rng = np.random.default_rng(seed)
    batch, kv_heads, group, depth, width = map(int, rng.integers(1, [3, 4, 3, 40, 80]))
    tokens = (batch, rng.choice([0, 1, 12]))
    rule = ["linear", "gated", "delta", "gated_delta"][seed % 4]
    decay = -np.abs(normal(rng, *tokens, kv_heads * rng.choice([1, depth])))
    beta = rng.random((*tokens, rng.choice([1, kv_heads]))).astype(np.float32)
    inputs = [
        normal(rng, *tokens, kv_heads * group * depth),
        normal(rng, *tokens, kv_heads * depth) / np.float32(depth**0.5),
        normal(rng, *tokens, kv_heads * width),
        normal(rng, batch, kv_heads, depth, width) if seed % 3 else None,
        decay if "gated" in rule else None,
        beta if "delta" in rule else None,
    ]
    attrs = {"q_num_heads": kv_heads * group, "kv_num_heads": kv_heads, "update_rule": rule}
    attrs["scale"] = float(rng.choice([0, 0.5]))
    check("LinearAttention", inputs, attrs, opset=27, outputs=2, **CLOSE)
    if seed < 2:
        through_float32("LinearAttention", inputs, attrs, *NARROW[seed], opset=27, outputs=2)


@pytest.mark.parametrize(
    ("inputs", "rule", "message"),
    [
        ([(1, 3, 8)] * 3, "gated", "needs the input decay"),
        ([*[(1, 3, 8)] * 3, None, None, (1, 3, 2)], "linear", "does not take the input beta"),
        ([*[(1, 3, 8)] * 3, None, (1, 3, 4)], "gated", "decay must have shape"),
        ([*[(1, 3, 8)] * 3, (1, 2, 4, 3)], "linear", "past_state must have shape"),
        ([(1, 4, 8), (1, 3, 8), (1, 3, 8)], "linear", "key must have shape"),
    ],
)
def test_linear_attention_refuses(inputs, rule, message):
    attrs = {"q_num_heads": 2, "kv_num_heads": 2, "update_rule": rule}
    with pytest.raises(Exception, match=message):
        run("LinearAttention", zeros(*inputs), attrs, opset=27)


@pytest.mark.parametrize("taps", [1, 4, 35])
@pytest.mark.parametrize("length", [0, 1, 3, 4, 109])
def test_causal_convolution(length, taps):
    rng = np.random.default_rng([length, taps])
    x, weights = normal(rng, 2, 5, length), normal(rng, 5, 1, taps)
    bias, past = normal(rng, 5), normal(rng, 2, 5, taps - 1)
    for optional, activation in [([], "none"), ([bias, past], "silu")]:
        joined = np.concatenate([past if optional else np.zeros_like(past), x], axis=2)
        y = sum(weights[:, :, tap] * joined[:, :, tap : tap + length] for tap in range(taps))
        if optional:
            y = (y + bias[:, None]) / (1 + np.exp(-y - bias[:, None]))
        inputs, attrs = [x, weights, *optional], {"activation": activation}
        expected = [y, joined[:, :, length:]]
        check("CausalConvWithState", inputs, attrs, expected=expected, opset=27, outputs=2, **CLOSE)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([(1, 2, 3), (3, 1, 2)], "weight must have shape"),
        ([(1, 2, 3), (2, 1, 0)], "kernel is empty"),
        ([(1, 2, 3), (2, 1, 2), None, (1, 2, 2)], "past_state must have shape"),
    ],
)
def test_causal_convolution_refuses(inputs, message):
    with pytest.raises(Exception, match=message):
        run("CausalConvWithState", zeros(*inputs), opset=27)


def modifier(op):
    ports = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)] for name in "ab"]
    return helper.make_graph(
        [helper.make_node(op, ["a"], ["b"])] if op else [], "modifier", ports[0], ports[bool(op)]
    )


@pytest.mark.parametrize("kv_heads", [1, 2, 4])
@pytest.mark.parametrize(
    "attrs",
    [
        {},
        {"scale": 0.5},
        {"score_mod": modifier("Tanh")},
        {"score_mod": modifier(None), "scale": 0.5},
        {"score_mod": modifier("Neg"), "prob_mod": modifier("Sqrt")},
    ],
)
def test_flex_attention(attrs, kv_heads):
    rng = np.random.default_rng(0)
    inputs = [normal(rng, 2, *shape) for shape in [(4, 5, 8), (kv_heads, 7, 8), (kv_heads, 7, 3)]]
    check("FlexAttention", inputs, attrs, domain="ai.onnx.preview", opset=1, **CLOSE)
