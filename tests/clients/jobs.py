"""Has a client of onnxruntime do its job, as its own manual shows: jobs.py JOB FOLDER OUTPUT.

FOLDER holds the inputs. OUTPUT gets the job's results, and who ran the model, as JSON.
"""

import json
import sys
import wave
from pathlib import Path

import numpy as np


def magika(folder):
    from magika import Magika

    paths = sorted((folder / "files").iterdir())
    results = Magika().identify_paths(paths)
    return {"labels": [r.output.label for r in results], "scores": [r.score for r in results]}


def rapidocr(folder):
    from PIL import Image, ImageDraw, ImageFont
    from rapidocr import RapidOCR

    page = Image.new("RGB", (1200, 360), "white")
    for row, line in enumerate(sentences(folder)):
        ImageDraw.Draw(page).text((30, 40 + 100 * row), line, "black", ImageFont.load_default(40))
    result = RapidOCR()(page)
    return {"lines": result.txts, "scores": result.scores, "boxes": result.boxes}


def piper(folder):
    from piper import PiperVoice, SynthesisConfig

    voice = PiperVoice.load(folder / "voice.onnx")
    text = sentences(folder)[0]
    (plain,) = voice.synthesize(text, SynthesisConfig(noise_scale=0, noise_w_scale=0))
    (lively,) = voice.synthesize(text)
    return {
        "rate": plain.sample_rate,
        "plain": plain.audio_float_array,
        "lively": lively.audio_float_array,
    }


def silero_vad(folder):
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    with wave.open(str(folder / "speech.wav")) as file:
        rate = file.getframerate()
        audio = torch.tensor(np.frombuffer(file.readframes(-1), np.int16) / np.float32(32768))
    model = load_silero_vad(onnx=True)
    spans = get_speech_timestamps(audio, model, sampling_rate=rate)
    return {
        "spans": [[span["start"] / rate, span["end"] / rate] for span in spans],
        "probabilities": model.audio_forward(audio, rate),
    }


def fastembed(folder):
    from fastembed import TextEmbedding

    name = "sentence-transformers/all-MiniLM-L6-v2"
    model = TextEmbedding(name, cache_dir=folder, specific_model_path=str(folder / "minilm"))
    return {"embeddings": list(model.embed(sentences(folder)))}


def optimum(folder, use_io_binding=False):
    import torch
    from optimum.onnxruntime import ORTModelForFeatureExtraction
    from transformers import AutoTokenizer

    path = folder / "minilm"
    model = ORTModelForFeatureExtraction.from_pretrained(path, use_io_binding=use_io_binding)
    tokens = AutoTokenizer.from_pretrained(path)(
        sentences(folder), padding=True, return_tensors="pt"
    )
    states = model(**tokens).last_hidden_state
    total = (states * tokens["attention_mask"][..., None]).sum(1)
    return {"embeddings": torch.nn.functional.normalize(total)}


def optimum_with_io_binding(folder):
    return optimum(folder, use_io_binding=True)


def optimum_tools(folder):
    """Imports optimum's quantiser and optimiser, and uses the first."""
    import torch  # noqa: F401 (first, since it needs a newer C++ library than the system's)
    from optimum.onnxruntime import AutoQuantizationConfig, ORTOptimizer, ORTQuantizer  # noqa: F401

    quantizer = ORTQuantizer.from_pretrained(folder / "minilm")
    try:
        quantizer.quantize(AutoQuantizationConfig.avx2(is_static=False), folder / "quantized")
    except NotImplementedError as error:
        return {"refusal": str(error)}
    return {}


def sentences(folder):
    return (folder / "sentences.txt").read_text().splitlines()


if __name__ == "__main__":
    job, folder, output = sys.argv[1:]
    results = globals()[job](Path(folder))
    results["runtime"] = sys.modules["onnxruntime"].InferenceSession.__module__.partition(".")[0]
    Path(output).write_text(json.dumps(results, default=lambda array: array.tolist()))
