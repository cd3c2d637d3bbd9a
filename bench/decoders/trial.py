"""One engine on one decoder, in a process of its own, which prints its figures as JSON."""

import importlib
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bench import cache, engines
from bench.decoders.generation import BoundDecoder, Decoder
from bench.trial import peak_bytes, restart_peak_bytes

SHORT, LONG, PROMPT = 32, 1000, 512
TIMED_TOKENS = 24
_TIMED_PROMPTS = 2

Figures = dict[str, float]


def run(engine: str, model: Path, threads: int, shares_buffers: bool) -> Figures:
    """Tokens a second by kind of work, and `peak_mb` after the short one."""
    request = json.dumps([engine, str(model), threads, shares_buffers])
    command = [sys.executable, "-m", "bench.decoders.trial", request]
    process = subprocess.run(command, cwd=cache.REPOSITORY, stdout=subprocess.PIPE, check=True)
    figures: Figures = json.loads(process.stdout)
    return figures


def _prompt(length: int) -> list[int]:
    return [*map(int, np.random.default_rng(0).integers(100, 10_000, length))]


def _seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _decoding_rate(decoder: Decoder, prompt_length: int) -> float:
    tokens = decoder.generate(_prompt(prompt_length), 3)
    steps = [
        _seconds(lambda: tokens.append(decoder.step(tokens[-1:]))) for _ in range(TIMED_TOKENS)
    ]
    return 1 / statistics.median(steps)


def _measure(name: str, model: str, threads: int, shares_buffers: bool) -> Figures:
    engine = importlib.import_module(name)
    baseline_bytes = restart_peak_bytes()
    options = engines.session_options(engine, threads)
    session = engine.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    figures = {"short": _decoding_rate(Decoder(session), SHORT)}
    figures["peak_mb"] = (peak_bytes() - baseline_bytes) / 1e6
    figures["long"] = _decoding_rate(Decoder(session), LONG)
    capacity = 2 * LONG if shares_buffers else None
    figures["bound"] = _decoding_rate(BoundDecoder(session, engine.OrtValue, capacity), LONG)
    reads = [
        _seconds(lambda: Decoder(session).step(_prompt(PROMPT))) for _ in range(_TIMED_PROMPTS)
    ]
    return figures | {"prompt": PROMPT / min(reads)}


if __name__ == "__main__":
    print(json.dumps(_measure(*json.loads(sys.argv[1]))))
