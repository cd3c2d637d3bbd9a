"""The benchmark's results, as Markdown and as JSON."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from statistics import geometric_mean

from bench.comparison import Comparison, Score
from bench.engines import FAST, PEERS, SUBJECT

Column = list[str]
"""A heading, a cell for each row, and a cell for the geometric mean."""

# The measures in which less is better, by their field in Score.
_COSTS = {
    "latency_ms": "Latency, ms",
    "first_answer_ms": "From opening the file to the first answer, ms",
    "peak_mb": "Peak memory, MB",
}


@dataclass(frozen=True)
class Report:
    processor: str
    versions: dict[str, str]
    """By engine, in the order of the tables' columns."""
    rounds: int
    ceiling_gflops: dict[int, float]
    """By thread count."""
    comparisons: list[Comparison]


def to_json(report: Report) -> str:
    """Strict JSON, which has no infinity: the error of an unusable answer is null."""
    data = asdict(report)
    for comparison in data["comparisons"]:
        for score in comparison["scores"].values():
            if math.isinf(score["relative_error"]):
                score["relative_error"] = None
    return json.dumps(data, indent=2, allow_nan=False) + "\n"


def to_markdown(report: Report) -> str:
    names = list(report.versions)
    versions = ", ".join(f"{name} {version}" for name, version in report.versions.items())
    blocks = [f"{report.processor}; {versions}; rounds: {report.rounds}."]
    if SUBJECT in names and len(names) > 1:
        blocks.append(f"\"vs\" is the peer's figure over {SUBJECT}'s: above 1, {SUBJECT} is ahead.")
    for threads, ceiling in report.ceiling_gflops.items():
        rows = [each for each in report.comparisons if each.threads == threads]
        plural = "s" if threads > 1 else ""
        blocks.append(f"### {threads} thread{plural} (FMA ceiling {ceiling:.0f} GFLOP/s)")
        for cost, title in _COSTS.items():
            blocks += [f"{title}:", _cost_table(rows, names, cost)]
        blocks.append("Share of the FMA ceiling, and relative L2 error against onnxruntime:")
        blocks.append(_quality_table(rows, names))
    if SUBJECT in names and set(names) & set(PEERS):
        blocks += ["### Against the better peer on each model", _summary_table(report)]
    return "\n\n".join(blocks) + "\n"


def leads(report: Report, name: str, threads: int, cost: str = "latency_ms") -> list[float | None]:
    """For each model, the better peer's cost over this engine's."""

    def lead(row: Comparison) -> float | None:
        peers = [getattr(score, cost) for peer, score in row.scores.items() if peer in PEERS]
        own = getattr(row.scores[name], cost) if name in row.scores else None
        return min(peers) / own if peers and own else None

    return [lead(row) for row in report.comparisons if row.threads == threads]


def model_names(report: Report) -> list[str]:
    first = next(iter(report.ceiling_gflops))
    return [row.model for row in report.comparisons if row.threads == first]


def _summary_table(report: Report) -> str:
    measures = [
        ("speed", SUBJECT, "latency_ms"),
        ("fast", FAST, "latency_ms"),
        ("first answer", SUBJECT, "first_answer_ms"),
        ("memory", SUBJECT, "peak_mb"),
    ]
    columns = [
        column(f"{title}, {threads}", leads(report, name, threads, cost), "{:.2f}x".format)
        for title, name, cost in measures
        for threads in report.ceiling_gflops
        if name in report.versions
    ]
    return table([["Model", *model_names(report), "geometric mean"], *columns])


def _cost_table(rows: Sequence[Comparison], names: Sequence[str], cost: str) -> str:
    figures = {name: _figures(rows, name, lambda score: getattr(score, cost)) for name in names}
    columns = [column(name, figures[name], three_digits) for name in names]
    for peer in names:
        if SUBJECT in names and peer in PEERS:
            pairs = zip(figures[peer], figures[SUBJECT], strict=True)
            ratios = [theirs / ours if theirs and ours else None for theirs, ours in pairs]
            columns.append(column(f"vs {peer}", ratios, "{:.2f}x".format))
    return _table(rows, columns)


def _quality_table(rows: Sequence[Comparison], names: Sequence[str]) -> str:
    columns = [column("GFLOP", [row.gflop for row in rows], three_digits)]
    for name in names:
        shares = _figures(rows, name, lambda score: score.ceiling_share)
        columns.append(column(f"{name} share", shares, "{:.0%}".format))
    for name in names:
        errors = _figures(rows, name, lambda score: score.relative_error)
        columns.append(column(f"{name} error", errors, "{:.1e}".format))
    return _table(rows, columns)


def _figures(
    rows: Sequence[Comparison], name: str, figure: Callable[[Score], float]
) -> list[float | None]:
    return [figure(row.scores[name]) if name in row.scores else None for row in rows]


def column(heading: str, values: Sequence[float | None], show: Callable[[float], str]) -> Column:
    """A column with a gap has no mean: dropping a failure would flatter the engine."""
    positive = [value for value in values if value]
    mean = geometric_mean(positive) if len(positive) == len(values) else None
    return [heading, *("-" if value is None else show(value) for value in [*values, mean])]


def three_digits(value: float) -> str:
    text = f"{value:#.3g}"
    return f"{value:.0f}" if "e+" in text else text.removesuffix(".")


def _table(rows: Sequence[Comparison], columns: Iterable[Column]) -> str:
    return table([["Model", *(row.model for row in rows), "geometric mean"], *columns])


def table(columns: Sequence[Column]) -> str:
    """Padded, so that it reads in a terminal as well as when rendered."""
    labels, *figures = columns
    padded = [[label.ljust(max(map(len, labels))) for label in labels]]
    padded += [[cell.rjust(max(map(len, each))) for cell in each] for each in figures]
    heading, *body = zip(*padded, strict=True)
    rule = ["-" * len(heading[0]), *("-" * (len(cell) - 1) + ":" for cell in heading[1:])]
    return "\n".join(f"| {' | '.join(line)} |" for line in [heading, rule, *body])
