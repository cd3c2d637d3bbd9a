"""Decoders generate onnxruntime's tokens: a tiny one here, and SmolLM2 in `make check-full`."""

import subprocess
import sys

import numpy as np
import onnxruntime
import pytest

import ferrule
from bench import cache, engines
from bench.decoders.generation import BoundDecoder, Decoder
from bench.decoders.models import MODELS
from examples.chat import llama

# "<|im_start|>user\nTell me a long story.<|im_end|>\n<|im_start|>assistant\n"
STORY = [1, 4093, 198, 31530, 549, 253, 986, 1977, 30, 2, 198, 1, 520, 9531, 198]


def load(engine, model, threads=1):
    return engine.InferenceSession(model, engines.session_options(engine, threads))


def tiny(precision):
    rng, width = np.random.default_rng(0), 128
    config = {"hidden_size": width, "num_attention_heads": 4, "num_key_value_heads": 2}
    config |= {"num_hidden_layers": 2, "max_position_embeddings": 128}
    config |= {"rope_theta": 1e4, "rms_norm_eps": 1e-5}
    shapes = {"embed_tokens": (600, width), "norm": (width,)}
    for layer in "layers.0", "layers.1":
        shapes |= {f"{layer}.{n}_layernorm": (width,) for n in ("input", "post_attention")}
        shapes |= {
            f"{layer}.self_attn.{n}_proj": (width // (1 + (n in "kv")), width) for n in "qkvo"
        }
        shapes |= {f"{layer}.mlp.{n}_proj": (width, width) for n in ("gate", "up", "down")}
    weights = {f"model.{n}.weight": rng.normal(len(s) == 1, 0.15, s) for n, s in shapes.items()}
    return llama.build(config, weights, precision).SerializeToString()


@pytest.mark.parametrize("precision", ["float32", "float16", "int4"])
def test_every_route_gives_the_same_tokens(precision):
    session, prompt = load(ferrule, tiny(precision)), list(range(40))
    expected = Decoder(session).generate(prompt, 50)
    assert len(set(expected)) > 10
    for capacity in None, 100:
        assert BoundDecoder(session, ferrule.OrtValue, capacity).generate(prompt, 50) == expected
    assert Decoder(load(ferrule, tiny(precision), threads=3)).generate(prompt, 50) == expected
    if precision == "float32":
        assert Decoder(load(onnxruntime, tiny(precision))).generate(prompt, 50) == expected


def test_a_shared_cache_is_written_only_where_it_grows():
    decoder = BoundDecoder(load(ferrule, tiny("float32")), ferrule.OrtValue, 20)
    for value in decoder.cache.values():
        value.numpy()[...] = np.nan
    decoder.generate([1, 2, 3], 5)
    for value in decoder.cache.values():
        assert np.isnan(value.numpy()).all(axis=(0, 1, 3)).tolist() == [False] * 7 + [True] * 13
    with pytest.raises(RuntimeError, match=r"'present.0.key' is bound to .*\[1,2,20,32\]"):
        decoder.step(range(14))


def fetch(name):
    try:
        return str(MODELS[name].fetch())
    except cache.UnavailableError as error:
        pytest.skip(str(error))


@pytest.mark.full
@pytest.mark.parametrize("name", ["float32", "torchscript", "dynamo"])
def test_200_greedy_steps_match_onnxruntime(name):
    expected = Decoder(load(onnxruntime, fetch(name), 2)).generate(STORY, 200)
    assert Decoder(load(ferrule, fetch(name), 2)).generate(STORY, 200) == expected


@pytest.mark.full
@pytest.mark.parametrize("name", ["torchscript", "dynamo"])
def test_plain_exports_are_fused(program_steps, name):
    steps = program_steps(fetch(name))
    expected = {"Attention": 30, "Rotation": 60, "RMSNormalization": 61, "Linear": 211}
    assert {operator: steps[operator] for operator in expected} == expected
    assert steps.get("Expand", 0) < 5


@pytest.mark.full
@pytest.mark.parametrize("precision", ["float16", "int4"])
def test_the_chat_example_answers_in_turn(precision):
    fetch(precision)
    command = [sys.executable, "-m", "examples.chat", "--precision", precision]
    questions = "What is the capital of France?\nAnd what is the capital of Italy?\n"
    replies = subprocess.check_output(command, cwd=cache.REPOSITORY, input=questions, text=True)
    _, first, second, _ = replies.split("> ")
    assert "Paris" in first
    assert "Rome" in second
