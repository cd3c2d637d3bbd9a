"""Times one-operator models in Ferrule and onnxruntime, and prints the results as Markdown."""

import argparse
import os
import re
import sys
import time

# NumPy's own threads would spin through the measurements. It reads this when it is imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from bench import machine, report
from bench.arguments import count
from bench.engines import REFERENCE, SUBJECT
from bench.operators.case import Case
from bench.operators.cases import CASES
from bench.operators.measure import Clock, Timing, measure

_MOST_ERROR = 1e-4


def main() -> int:
    args = _parse_arguments()
    cases = [case for case in CASES if args.filter.search(case.name)]
    if not cases:
        sys.exit(f"bench: no row's name matches {args.filter.pattern!r}")
    clock = time.thread_time if args.cpu_time else time.perf_counter
    columns = [["Operator", *(case.name for case in cases), "geometric mean"]]
    failed = False
    for threads in [1] if args.cpu_time else args.threads:
        print(f"Timing {len(cases)} rows, threads: {threads}", file=sys.stderr)
        timings = [_try_measure(case, threads, args.rounds, clock) for case in cases]
        columns += _columns(timings, threads)
        failed |= None in timings
    kind = "CPU time" if args.cpu_time else "Time"
    print(f"{machine.processor()}. {kind} of one call from Python, in microseconds.")
    print(f"The ratio is {REFERENCE}'s time over {SUBJECT}'s: above 1, {SUBJECT} is ahead.\n")
    print(report.table(columns))
    return int(failed)


def _try_measure(case: Case, threads: int, rounds: int, clock: Clock) -> Timing | None:
    """Reports a refusal or a disagreement, whose time would mean nothing."""
    try:
        timing = measure(case, threads, rounds, clock)
    except Exception as error:  # Neither engine's exceptions have a narrower base.
        print(f"{case.name}: {error}", file=sys.stderr)
        return None
    if timing.relative_error > _MOST_ERROR:
        print(f"{case.name}: the answers differ by {timing.relative_error:.1e}", file=sys.stderr)
        return None
    return timing


def _columns(timings: list[Timing | None], threads: int) -> list[report.Column]:
    ours = [each.subject_us if each else None for each in timings]
    theirs = [each.reference_us if each else None for each in timings]
    ratios = [each.speedup if each else None for each in timings]
    return [
        report.column(f"{SUBJECT}, {threads}", ours, report.three_digits),
        report.column(f"{REFERENCE}, {threads}", theirs, report.three_digits),
        report.column(f"ratio, {threads}", ratios, "{:.2f}x".format),
    ]


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.IGNORECASE)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.operators", description=__doc__)
    parser.add_argument(
        "--filter",
        type=_pattern,
        default="",
        metavar="REGEX",
        help="only the rows whose names match, such as 'reduce|topk'",
    )
    parser.add_argument(
        "--rounds",
        type=count,
        default=3,
        metavar="N",
        help="sessions for each engine, row and thread count (default: 3)",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--threads",
        nargs="+",
        type=count,
        default=[1, 2],
        metavar="N",
        help="thread counts (default: 1 2)",
    )
    mode.add_argument(
        "--cpu-time",
        action="store_true",
        help="measure CPU time on one thread, which a busy machine disturbs less",
    )
    return parser.parse_args()


if __name__ == "__main__":
    sys.exit(main())
