"""`ferrule bench`."""

import json

import numpy as np
import pytest

ENCODER = """g (int64[batch, sequence] ids, int64[batch, sequence] mask) => (int64[?, ?] y)
             { y = Mul(ids, mask) }"""


@pytest.fixture
def bench(run_ferrule):
    return lambda *words: json.loads(run_ferrule("bench", "m.onnx", "--json", *words).stdout)


def shapes_of(report):
    return {feed["name"]: feed["shape"] for feed in report["inputs"]}


def test_the_report_has_ordered_percentiles(bench, save_model):
    save_model(ENCODER)
    report = bench("--runs", 20, "--warmup", 0)
    latency = [report["latency_ms"][key] for key in ("min", "p50", "p90", "p99", "max")]
    assert latency == sorted(latency)
    assert 0 < latency[0] <= report["latency_ms"]["mean"] <= latency[-1]
    assert report["runs"] == 20
    assert min(report["load_ms"], report["first_run_ms"], report["peak_memory_bytes"]) > 0


def test_the_text_report_has_every_figure(run_ferrule, save_model):
    save_model(ENCODER)
    text = run_ferrule("bench", "m.onnx", "--seconds", "1e-9").stdout
    for part in "  ids   int64[1,128]\n", "\nLoad ", "\nPeak memory ", "over 5 runs", "\np99 ":
        assert part in text


def test_peak_memory_is_the_commands_own(bench, save_model):
    save_model("g (float[n] x) => (float[n] y) { y = Neg(x) }")
    small, large = (bench("-n", 1, "--dim", f"n={n}")["peak_memory_bytes"] for n in (1, 4 << 20))
    assert large - small > 30 << 20  # an input and an output of 16 MiB each


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ("float[N, 3, H, W]", [1, 3, 224, 224]),
        ("float[batch_size, num_channels, height, width]", [1, 3, 224, 224]),
        ("float16[batch, 12, past_sequence_length, 64]", [1, 12, 0, 64]),
        ("float[2, ?, 128]", [2, 1, 128]),
        ("float[?, ?]", [1, 512]),
        ("double[batch, samples]", [1, 16000]),
        ("int32[seq_len, batch]", [128, 1]),
        ("string[?]", [1]),
        ("bool", []),
    ],
)
def test_free_axes_are_guessed(bench, save_model, declared, expected):
    save_model(f"g ({declared} x) => ({declared} y) {{ y = Identity(x) }}")
    assert shapes_of(bench("-n", 1)) == {"x": expected}


@pytest.mark.parametrize(
    "words", ["--dim batch=2 --dim=sequence=7", "--shape mask=2x7", "--shape ids=2,7", "mask=f.npy"]
)
def test_a_given_size_reaches_every_input_with_that_axis(bench, save_model, tmp_path, words):
    save_model(ENCODER)
    np.save(tmp_path / "f.npy", np.ones((2, 7), np.int64))
    assert shapes_of(bench("-n", 1, *words.split())) == {"ids": [2, 7], "mask": [2, 7]}


def test_made_up_integers_are_valid_indices(bench, save_model):
    save_model(
        """g (int64[1, n] input_ids, int64[1, n] token_type_ids, int64[1, n] position_ids,
              float[100] words, float[1] types, float[128] places) => (float[1, n] y) {
               a = Gather(words, input_ids)  b = Gather(types, token_type_ids)
               c = Gather(places, position_ids)  y = Sum(a, b, c)
           }"""
    )
    assert bench("-n", 1)["runs"] == 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--dim sequnce=7", "sequnce=7"),
        ("--dim sequence=long", "long"),
        ("--shape input=1x2", "input=1x2"),
        ("--shape ids=1x", "found '1x'"),
        ("--shape ids=1x-2", "found '1x-2'"),
        ("--shape ids=" + "1x" * 40 + "1", "--shape expects sizes"),
        ("--shape ids=4000000000x4000000000", "input 'ids'"),
        ("--shape ids=1x2 --shape mask=1x3", "the inputs were made up"),
    ],
)
def test_a_bad_size_is_named(run_ferrule, save_model, words, cause):
    save_model(ENCODER)
    assert cause in run_ferrule("bench", "m.onnx", *words.split(), status=1).stderr


@pytest.mark.parametrize(
    ("declared", "cause"), [("float[]", "--shape x="), ("seq(float[1])", "only tensors")]
)
def test_what_cannot_be_made_up_is_named(run_ferrule, save_model, declared, cause):
    save_model(f"g ({declared} x) => ({declared} y) {{ y = Identity(x) }}")
    assert cause in run_ferrule("bench", "m.onnx", status=1).stderr
