"""Published packages that use onnxruntime do their jobs on the drop-in, with the same results."""

import functools
import json
import shutil
import wave
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from interpreters import DROP_INS, ROOT, make_venv, pip, run

from bench import environments

pytestmark = pytest.mark.full

CLIENTS = [
    "fastembed==0.10.0",
    "magika==1.0.3",
    "optimum-onnx==0.1.0",
    "piper-tts==1.8.0",
    "rapidocr==3.10.0",
    "silero-vad==6.3",
]
SENTENCES = [
    "A small cat is sleeping on the sofa.",
    "The kitten takes a nap on the couch.",
    "Interest rates rose again in 2024.",
]
FILES = {
    "c": "src/base/file.c",
    "cmake": "CMakeLists.txt",
    "makefile": "Makefile",
    "markdown": "docs/python.md",
    "onnx": "examples/digits/digits.onnx",
    "python": "bench/cache.py",
    "shell": ".ci/run",
    "toml": "pyproject.toml",
}
MINILM = "onnx/model.onnx", "config.json", "special_tokens_map.json", "tokenizer.json"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium"


@pytest.fixture(scope="module")
def pythons(tmp_path_factory):
    """The clients with onnxruntime, and the same files under an environment with the drop-in."""
    real = environments.python("clients-env", [*CLIENTS, "onnxruntime==1.32.0"], {"torch": "2.13"})
    switched = make_venv(real, tmp_path_factory.mktemp("switched"))
    pip(switched, "install", *DROP_INS)
    return {"onnxruntime": real, "ferrule": switched}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    (folder / "sentences.txt").write_text("\n".join(SENTENCES))
    (folder / "files").mkdir()
    for index, path in enumerate(FILES.values()):
        shutil.copy(ROOT / path, folder / "files" / str(index))
    (folder / "minilm").mkdir()
    for name in *MINILM, "tokenizer_config.json":
        link = folder / "minilm" / Path(name).name
        link.symlink_to(hf_hub_download("Xenova/all-MiniLM-L6-v2", name))
    for suffix in ".onnx", ".onnx.json":
        link = folder / f"voice{suffix}"
        link.symlink_to(hf_hub_download("rhasspy/piper-voices", VOICE + suffix))
    return folder


@pytest.fixture(scope="module")
def perform(pythons, folder):
    """Gives the results of a job on a runtime."""

    @functools.cache
    def perform(job, runtime="ferrule"):
        output = folder / "results.json"
        script = Path(__file__).with_name("jobs.py")
        run(pythons[runtime], script, job, folder, output, HF_HUB_OFFLINE="1")
        results = json.loads(output.read_text())
        assert results["runtime"] == runtime
        return results

    return perform


def assert_close(found, expected, name):
    found, expected = np.array(found[name]), np.array(expected[name])
    assert found.shape == expected.shape
    assert np.linalg.norm(found - expected) <= 1e-4 * np.linalg.norm(expected)


def test_pip_finds_nothing_missing(pythons):
    pip(pythons["ferrule"], "check")
    extras = "optimum-onnx[onnxruntime,onnxruntime-gpu]", "silero-vad[onnx-gpu]"
    assert "Would install" not in pip(pythons["ferrule"], "install", "--dry-run", *CLIENTS, *extras)


def test_magika_identifies_files(perform):
    found, expected = perform("magika"), perform("magika", "onnxruntime")
    assert found["labels"] == expected["labels"] == list(FILES)
    assert_close(found, expected, "scores")


def test_rapidocr_reads_text(perform):
    found, expected = perform("rapidocr"), perform("rapidocr", "onnxruntime")
    assert found["lines"] == expected["lines"] == SENTENCES
    assert found["boxes"] == expected["boxes"]
    assert_close(found, expected, "scores")


def test_piper_speaks(perform):
    found, expected = perform("piper"), perform("piper", "onnxruntime")
    assert_close(found, expected, "plain")
    # With its noise, each utterance is different.
    assert found["lively"] != found["plain"]
    assert 1 < len(found["lively"]) / found["rate"] < 5
    assert np.std(found["lively"]) > 0.03


def test_silero_vad_finds_speech(perform, folder):
    """In a second of silence, Piper's words, another second, the words again and a last second."""
    voice, rate = perform("piper"), 16000
    times = np.arange(len(voice["plain"])) / voice["rate"]
    words = np.interp(np.arange(0, times[-1], 1 / rate), times, voice["plain"])
    silence = np.zeros(rate)
    with wave.open(str(folder / "speech.wav"), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        audio = np.concatenate([silence, words, silence, words, silence])
        file.writeframes((audio * 32767).astype(np.int16).tobytes())

    found, expected = perform("silero_vad"), perform("silero_vad", "onnxruntime")
    assert found["spans"] == expected["spans"]
    length = times[-1]
    truth = [[1, 1 + length], [2 + length, 2 + 2 * length]]
    np.testing.assert_allclose(found["spans"], truth, atol=0.3)
    assert_close(found, expected, "probabilities")


@pytest.mark.parametrize("job", ["fastembed", "optimum", "optimum_with_io_binding"])
def test_sentences_are_embedded(perform, job):
    found = perform(job)
    assert_close(found, perform(job, "onnxruntime"), "embeddings")
    cat, kitten, rates = np.array(found["embeddings"])
    assert cat @ kitten > 0.5
    assert cat @ rates < 0.2


def test_optimum_says_why_it_cannot_quantize(perform):
    assert "real onnxruntime" in perform("optimum_tools")["refusal"]
