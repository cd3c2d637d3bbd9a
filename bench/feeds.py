"""Seeded inputs for the benchmark models. A case is one kind of input at one size."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import signals

Feeds = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Case(ABC):
    batch: int

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> Feeds:
        """Draws a value for each of the model's inputs."""

    def feeds(self) -> Feeds:
        """The same values at every call."""
        return self.draw(signals.generator())

    def __str__(self) -> str:
        return ",".join(f"{field}={value}" for field, value in vars(self).items())


@dataclass(frozen=True)
class Photos(Case):
    height: int
    width: int

    def draw(self, rng: np.random.Generator) -> Feeds:
        return {"pixel_values": signals.photos(rng, self.batch, self.height, self.width)}


@dataclass(frozen=True)
class Pages(Case):
    height: int
    width: int

    def draw(self, rng: np.random.Generator) -> Feeds:
        return {"x": signals.pages(rng, self.batch, self.height, self.width)}


@dataclass(frozen=True)
class Sentences(Case):
    """Text in BERT's uncased vocabulary; every row but the first is padded."""

    length: int

    def draw(self, rng: np.random.Generator) -> Feeds:
        words, first, last = range(1996, 30522), 101, 102
        mask = signals.padding_mask(rng, self.batch, self.length)
        ids = signals.tokens(rng, self.batch, self.length, words) * mask
        ids[np.arange(self.batch), mask.sum(axis=1) - 1] = last
        ids[:, 0] = first
        return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


@dataclass(frozen=True)
class Spectrograms(Case):
    """Thirty seconds of speech, the only length that Whisper takes."""

    def draw(self, rng: np.random.Generator) -> Feeds:
        waves = signals.speech(rng, self.batch, samples=30 * 16000, rate=16000)
        return {"input_features": signals.log_spectrogram(waves, bands=80)}


@dataclass(frozen=True)
class Files(Case):
    """The two ends of JSON, CSV, C and binary files in turn, padded as Magika pads them."""

    def draw(self, rng: np.random.Generator) -> Feeds:
        end_bytes, padding = 1024, 256
        ends = np.full((self.batch, 2 * end_bytes), padding, np.int32)
        for index, row in enumerate(ends):
            content = np.frombuffer(self._content(rng, index), np.uint8)
            count = min(len(content), end_bytes)
            row[:count], row[-count:] = content[:count], content[-count:]
        return {"bytes": ends}

    @staticmethod
    def _content(rng: np.random.Generator, index: int) -> bytes:
        pairs = rng.integers(1000, size=(60, 2)).tolist()
        kinds = [
            json.dumps([{"id": a, "score": b} for a, b in pairs], indent=2).encode(),
            "\n".join(["id,score", *(f"{a},{b}" for a, b in pairs)]).encode(),
            "\n".join(f"int f{a}(int x) {{ return x + {b}; }}" for a, b in pairs).encode(),
            rng.bytes(4096),
        ]
        return kinds[index % len(kinds)]


@dataclass(frozen=True)
class AudioChunks(Case):
    """32 ms of speech after 4 ms of context, with the state of a stream that is under way."""

    rate: int

    def draw(self, rng: np.random.Generator) -> Feeds:
        return {
            "input": signals.speech(rng, self.batch, 36 * self.rate // 1000, self.rate),
            "state": 0.1 * rng.standard_normal((2, self.batch, 128), np.float32),
            "sr": np.array(self.rate, np.int64),
        }
