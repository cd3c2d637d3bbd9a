"""Measures text generation beside onnxruntime and llama.cpp, and prints Markdown."""

import argparse
import statistics
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bench import cache, comparison, machine, report
from bench.arguments import count
from bench.decoders import llama_cpp, trial
from bench.decoders.models import MODELS, Fused
from bench.decoders.trial import LONG, PROMPT, SHORT, Figures
from bench.engines import REFERENCE, SUBJECT

_WORK = {
    "short": f"decoding after {SHORT} tokens",
    "long": f"after {LONG:,}, through `run`",
    "bound": f"after {LONG:,}, through IOBinding",
    "prompt": f"reading {PROMPT} tokens",
}
_ENGINES = (SUBJECT, REFERENCE, llama_cpp.NAME)

Results = dict[str, dict[str, Figures]]
"""By model, and then by engine."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.decoders", description=__doc__)
    parser.add_argument(
        "--models", nargs="+", choices=MODELS, default=["float32", "int4", "dynamo"]
    )
    parser.add_argument("--engines", nargs="+", choices=_ENGINES, default=_ENGINES)
    parser.add_argument("--threads", nargs="+", type=count, default=[1, 2], metavar="N")
    parser.add_argument("--rounds", type=count, default=3, metavar="N")
    args = parser.parse_args()
    names = list(args.engines)
    if llama_cpp.NAME in names and not llama_cpp.is_available():
        cache.progress(f"{llama_cpp.NAME} is left out: installing it needs micromamba")
        names.remove(llama_cpp.NAME)
    for model in args.models:
        MODELS[model].fetch()

    print(f"{machine.processor()}; rounds: {args.rounds}.")
    for threads in args.threads:
        results = {model: _compare(model, names, threads, args.rounds) for model in args.models}
        print(f"\n### {threads} thread{'s' * (threads > 1)} ({_bandwidth(threads):.0f} GB/s)\n")
        print(f"Tokens a second:\n\n{_speed_table(results, names)}\n")
        print(f"Peak memory after {SHORT} tokens, MB:\n\n{_memory_table(results, names)}")


def _compare(model: str, names: list[str], threads: int, rounds: int) -> dict[str, Figures]:
    """Each figure is the median of its rounds."""
    cache.progress(f"{model}: measuring with threads={threads}")
    is_fused = isinstance(MODELS[model].source, Fused)
    trials: dict[str, list[Figures]] = defaultdict(list)
    for name in comparison.alternation(names, rounds):
        if name != llama_cpp.NAME:
            trials[name].append(trial.run(name, MODELS[model].fetch(), threads, is_fused))
        elif model in llama_cpp.TYPES and not trials[name]:  # one round, since it takes minutes
            trials[name].append(llama_cpp.run(model, threads))
    return {
        name: {key: statistics.median(each[key] for each in runs) for key in runs[0]}
        for name, runs in trials.items()
    }


def _bandwidth(threads: int) -> float:
    """GB/s at which NumPy scans memory that no cache holds."""
    parts, seconds = [np.ones((1 << 27) // threads, np.float32) for _ in range(threads)], []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(9):
            start = time.perf_counter()
            list(pool.map(np.max, parts))
            seconds.append(time.perf_counter() - start)
    return sum(part.nbytes for part in parts) / statistics.median(seconds) / 1e9


def _cells(figures: list[float | None], form: str) -> list[str]:
    return ["-" if figure is None else form.format(figure) for figure in figures]


def _speed_table(results: Results, names: list[str]) -> str:
    rows = [(model, work) for model in results for work in _WORK]
    rates = {n: [results[model].get(n, {}).get(work) for model, work in rows] for n in names}
    columns = [["Work", *(f"{model}, {_WORK[work]}" for model, work in rows)]]
    columns += [[name, *_cells(rates[name], "{:.0f}")] for name in names]
    for peer in names:
        if peer != SUBJECT and SUBJECT in names:
            pairs = zip(rates[SUBJECT], rates[peer], strict=True)
            leads = [ours / theirs if ours and theirs else None for ours, theirs in pairs]
            columns.append([f"vs {peer}", *_cells(leads, "{:.2f}x")])
    return report.table(columns)


def _memory_table(results: Results, names: list[str]) -> str:
    sizes: list[float | None] = [MODELS[model].fetch().stat().st_size / 1e6 for model in results]
    columns = [["Model", *results], ["file", *_cells(sizes, "{:.0f}")]]
    for name in names:
        if name != llama_cpp.NAME:
            peaks = [each[name].get("peak_mb") for each in results.values()]
            columns.append([name, *_cells(peaks, "{:.0f}")])
    return report.table(columns)


if __name__ == "__main__":
    try:
        main()
    except cache.UnavailableError as error:
        sys.exit(f"bench: {error}")
