"""Seeded stand-ins for photographs, printed pages, speech and text.

White noise would leave a trained model in one corner of its range (no text found, no voice
heard), where a wrong answer is hard to tell from a right one. These have enough of the real
thing's structure to draw a response.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]

# Frequencies in Hz of the first three formants of the vowels in "father", "bed", "see", "saw".
_VOWELS = np.array([[730, 1090, 2440], [530, 1840, 2480], [270, 2290, 3010], [570, 840, 2410]])

# Seven-segment digits: each segment's (top, bottom, left, right) on an 11 x 7 grid.
_SEGMENTS = {
    "a": (0, 1, 0, 6),
    "b": (0, 6, 5, 6),
    "c": (5, 11, 5, 6),
    "d": (10, 11, 0, 6),
    "e": (5, 11, 0, 1),
    "f": (0, 6, 0, 1),
    "g": (5, 6, 0, 6),
}
_DIGITS = ("abcdef", "bc", "abged", "abgcd", "fgbc", "afgcd", "afgecd", "abc", "abcdefg", "abfgcd")
_GLYPH_HEIGHT, _GLYPH_WIDTH = 11, 8


def generator() -> np.random.Generator:
    """A generator that yields the same stream every time."""
    return np.random.default_rng(0)


def photos(rng: np.random.Generator, batch: int, height: int, width: int) -> Floats:
    """Normalised NCHW colour images with the 1/f spectrum of natural scenes."""
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))
    luminance = rng.standard_normal((batch, 1, height, width))
    noise = luminance + 0.5 * rng.standard_normal((batch, 3, height, width))
    spectrum = np.fft.rfft2(noise) / np.maximum(frequency, 1 / max(height, width))
    images = np.fft.irfft2(spectrum, (height, width))
    return np.ascontiguousarray(images / images.std(axis=(1, 2, 3), keepdims=True), np.float32)


def pages(rng: np.random.Generator, batch: int, height: int, width: int) -> Floats:
    """NCHW images in [-1, 1] of dark digits on light paper, one line to each 48 rows."""
    line_pitch, scale, margin = 48, 3, 7
    ink = np.zeros((batch, 1, height, width))
    capacity = (width - 2 * margin) // (_GLYPH_WIDTH * scale)
    for page in ink:
        for top in range(0, height - line_pitch + 1, line_pitch):
            digits = rng.integers(0, 10, rng.integers((capacity + 1) // 2, capacity + 1))
            line = np.kron(np.hstack([_glyph(d) for d in digits]), np.ones((scale, scale)))
            page[0, top + margin :, margin:][: line.shape[0], : line.shape[1]] = line
    grain = 0.03 * rng.standard_normal((batch, 3, height, width))
    return np.ascontiguousarray(np.clip(0.85 - 1.6 * ink + grain, -1, 1), np.float32)


def _glyph(digit: int) -> Floats:
    glyph = np.zeros((_GLYPH_HEIGHT, _GLYPH_WIDTH), np.float32)
    for segment in _DIGITS[digit]:
        top, bottom, left, right = _SEGMENTS[segment]
        glyph[top:bottom, left:right] = 1
    return glyph


def speech(rng: np.random.Generator, batch: int, samples: int, rate: int) -> Floats:
    """Waveforms of shape (batch, samples): four vowels a second at a wavering pitch."""
    seconds = np.arange(samples) / rate
    syllable = (4 * seconds).astype(np.int64)
    loudness = 0.6 + 0.4 * np.sin(4 * np.pi * seconds) ** 2
    waves = np.zeros((batch, samples))
    for row in range(batch):
        pitch = rng.uniform(110, 200) * (1 + 0.1 * np.sin(2 * np.pi * 3 * seconds))
        phase = 2 * np.pi * np.cumsum(pitch) / rate
        formants = rng.choice(_VOWELS, syllable[-1] + 1)[syllable].T
        for harmonic in range(1, int(3800 / pitch.max())):
            gain = (1 / (1 + ((harmonic * pitch - formants) / 90) ** 2)).sum(axis=0)
            waves[row] += gain * np.sin(harmonic * phase) / np.sqrt(harmonic)
        waves[row] *= 0.5 * loudness / np.abs(waves[row]).max()
    return np.ascontiguousarray(waves + 0.002 * rng.standard_normal(waves.shape), np.float32)


def log_spectrogram(waves: Floats, bands: int) -> Floats:
    """(batch, bands, frames) of 16 kHz audio, framed and scaled as Whisper's features are."""
    window, hop = 400, 160
    padded = np.pad(waves, ((0, 0), (0, window - hop)))
    frames = np.lib.stride_tricks.sliding_window_view(padded, window, axis=1)[:, ::hop]
    power = np.abs(np.fft.rfft(frames * np.hanning(window))) ** 2
    # Like the mel scale, this spacing gives the low frequencies most of the bands.
    bins = np.geomspace(20, power.shape[-1] + 19, bands).astype(np.int64) - 20
    level = np.log10(np.maximum(0.02 * power[..., bins], 1e-10))
    level = np.maximum(level, level.max() - 8)
    return np.ascontiguousarray((level.transpose(0, 2, 1) + 4) / 4, np.float32)


def tokens(rng: np.random.Generator, batch: int, length: int, ids: range) -> Integers:
    """Token ids of shape (batch, length), the low ones commonest, as in a real vocabulary."""
    ranks = len(ids) ** rng.random((batch, length)) - 1
    return ranks.astype(np.int64) + np.int64(ids.start)


def padding_mask(rng: np.random.Generator, batch: int, length: int) -> Integers:
    """An attention mask whose first row is full and whose other rows end in padding."""
    lengths = rng.integers(max(length // 3, 1), max(length, 2), (batch, 1))
    lengths[0] = length
    return np.asarray(np.arange(length) < lengths, np.int64)
