"""Models beyond the benchmark's, chosen for the operators and graph shapes they bring."""

from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np

from bench import signals
from bench.catalogue import Model
from bench.feeds import AudioChunks, Case, Feeds, Photos
from bench.fixed_noise import WithFixedNoise
from bench.sources import Export, Exporter, HubFile, WheelMember


@dataclass(frozen=True)
class MaskedPhotos(Photos):
    """Photos of unequal width, padded to the first one's."""

    def draw(self, rng: np.random.Generator) -> Feeds:
        columns = signals.padding_mask(rng, self.batch, self.width)
        return {**super().draw(rng), "pixel_mask": columns[:, None].repeat(self.height, axis=1)}


@dataclass(frozen=True)
class Translations(Case):
    length: int
    target_length: int

    def draw(self, rng: np.random.Generator) -> Feeds:
        words = range(3, 32000)
        mask = signals.padding_mask(rng, self.batch, self.length)
        target = signals.tokens(rng, self.batch, self.target_length, words)
        target[:, 0] = 0  # T5 starts decoding from its padding token.
        return {
            "input_ids": signals.tokens(rng, self.batch, self.length, words) * mask,
            "attention_mask": mask,
            "decoder_input_ids": target,
        }


@dataclass(frozen=True)
class DecoderStep(Case):
    """`length` new tokens after `past` cached ones. With no past, the cache is empty tensors."""

    length: int
    past: int

    def draw(self, rng: np.random.Generator) -> Feeds:
        layers, heads, head_size = 6, 12, 64
        total = self.past + self.length
        past_shape = (self.batch, heads, self.past, head_size)
        return {
            "input_ids": signals.tokens(rng, self.batch, self.length, range(256, 50257)),
            "attention_mask": signals.padding_mask(rng, self.batch, total),
            "position_ids": np.tile(np.arange(self.past, total, dtype=np.int64), (self.batch, 1)),
            "use_cache_branch": np.array([self.past > 0]),
            **{
                f"past_key_values.{layer}.{kind}": rng.standard_normal(past_shape, np.float32)
                for layer in range(layers)
                for kind in ("key", "value")
            },
        }


@dataclass(frozen=True)
class Waveforms(Case):
    samples: int

    def draw(self, rng: np.random.Generator) -> Feeds:
        waves = signals.speech(rng, self.batch, self.samples, rate=16000)
        return {"input_values": waves / waves.std(axis=1, keepdims=True)}


@dataclass(frozen=True)
class PiperPhonemes(Case):
    length: int

    def draw(self, rng: np.random.Generator) -> Feeds:
        letters, noise, slowness, duration_noise = range(14, 39), 0.667, 1.0, 0.8
        mask = signals.padding_mask(rng, self.batch, self.length)
        ids = signals.tokens(rng, self.batch, self.length, letters) * mask
        ids[:, 1::2] = 0  # Piper puts a blank after each phoneme.
        return {
            "input": ids,
            "input_lengths": mask.sum(axis=1),
            "scales": np.array([noise, slowness, duration_noise], np.float32),
        }


@dataclass(frozen=True)
class KokoroPhonemes(Case):
    length: int

    def draw(self, rng: np.random.Generator) -> Feeds:
        ids = signals.tokens(rng, self.batch, self.length, range(43, 69))
        ids[:, [0, -1]] = 0
        return {
            "input_ids": ids,
            "style": 0.1 * rng.standard_normal((self.batch, 256), np.float32),
            "speed": np.ones(1, np.float32),
        }


def _from_both_exporters(recipe: str, *cases: Case) -> list[Model]:
    recipes = Path(__file__).resolve().parent / "export" / "further_recipes.py"
    return [
        Model(f"{recipe}_{exporter}", Export(recipes, recipe, exporter), cases)
        for exporter in get_args(Exporter)
    ]


MODELS = [
    *_from_both_exporters("vit", Photos(1, 224, 224), Photos(2, 224, 224)),
    *_from_both_exporters("detr", MaskedPhotos(1, 320, 416), MaskedPhotos(2, 201, 267)),
    *_from_both_exporters(
        "t5", Translations(1, 32, 12), Translations(3, 19, 7), Translations(1, 150, 1)
    ),
    *_from_both_exporters(
        "gpt2_merged",
        DecoderStep(1, 16, 0),
        DecoderStep(1, 1, 16),
        DecoderStep(3, 9, 0),
        DecoderStep(2, 4, 33),
    ),
    *_from_both_exporters("wav2vec2", Waveforms(1, 32000), Waveforms(2, 11111)),
    Model(
        "silero_vad_lstm",  # Unlike the benchmark's release, this one has LSTMs in nested Ifs.
        WheelMember(
            "silero-vad==6.2.0",
            "silero_vad/data/silero_vad.onnx",
            "1a153a22f4509e292a94e67d6f9b85e8deb25b4988682b7e174c65279d8788e3",
        ),
        [AudioChunks(1, 16000), AudioChunks(1, 8000), AudioChunks(3, 16000)],
    ),
    Model(
        "piper",
        WithFixedNoise(
            HubFile(
                "rhasspy/piper-voices",
                "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
                "6f52a751e2349abe7a76735eb09dc1875298c77ea2342ffd2fef79ff81b87f22",
            )
        ),
        [PiperPhonemes(1, 41), PiperPhonemes(2, 23)],
    ),
    Model(
        "kokoro",
        WithFixedNoise(
            HubFile(
                "onnx-community/Kokoro-82M-v1.0-ONNX",
                "onnx/model.onnx",
                "8fbea51ea711f2af382e88c833d9e288c6dc82ce5e98421ea61c058ce21a34cb",
            ),
            # Two phases are as good as random: an oscillator's, summed to thousands of radians,
            # and that of near-silent STFT bins. With them left in, onnxruntime differs from
            # itself by 40% between optimisation levels.
            also=(
                "/decoder/decoder/generator/m_source/l_sin_gen/Transpose_3_output_0",
                "/decoder/decoder/generator/Where_1_output_0",
            ),
            # With a made-up voice, a few spikes dominate the waveform's norm. The logarithmic
            # spectrum that it is made from weighs every frame alike.
            extra_outputs=("/decoder/decoder/generator/conv_post/Conv_output_0",),
        ),
        [KokoroPhonemes(1, 12), KokoroPhonemes(1, 25)],
    ),
]
