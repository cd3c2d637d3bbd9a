"""Measures Ferrule beside onnxruntime and OpenVINO, and prints the results as Markdown."""

import argparse
import importlib.metadata
import importlib.util
import sys
from pathlib import Path

from bench import cache, catalogue, chart, comparison, deployed, engines, machine, report, variety
from bench.arguments import count

MODELS = catalogue.MODELS + variety.MODELS + deployed.MODELS


def main() -> int:
    args = _parse_arguments()
    models = [model for model in MODELS if model.name in args.models]
    names = [name for name in engines.NAMES if name in args.engines]
    for name in [*names, engines.REFERENCE]:
        if not importlib.util.find_spec(engines.package_of(name)):
            raise cache.UnavailableError(f"{name} is not installed for {sys.executable}")

    # Exports are heavy, so they all finish before anything is timed.
    for model in models:
        model.fetch()
    ceilings = machine.fma_ceilings(args.threads)
    results = report.Report(
        processor=machine.processor(),
        versions={name: _version(name) for name in names},
        rounds=args.rounds,
        ceiling_gflops={threads: ceiling / 1e9 for threads, ceiling in ceilings.items()},
        comparisons=[
            each
            for model in models
            for each in comparison.compare(model, names, ceilings, args.rounds)
        ],
    )

    print(report.to_markdown(results), end="")
    if args.json:
        args.json.write_text(report.to_json(results))
    if args.chart:
        args.chart.write_text(chart.to_svg(results))
    ours = {engines.SUBJECT, engines.FAST}
    return int(any(ours.intersection(each.failures) for each in results.comparisons))


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description=__doc__,
        epilog="Models are kept in $FERRULE_CACHE (default: ~/.cache/ferrule).",
    )
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument(
        "--models",
        nargs="+",
        choices=[model.name for model in MODELS],
        default=[model.name for model in catalogue.MODELS],
        metavar="NAME",
        help="any of %(choices)s (default: the first ten)",
    )
    chosen.add_argument(
        "--variety",
        action="store_const",
        dest="models",
        const=[model.name for model in variety.MODELS],
        help="other architectures, sizes and batches",
    )
    chosen.add_argument(
        "--deployed",
        action="store_const",
        dest="models",
        const=[model.name for model in deployed.MODELS],
        help="quantised and float16 models",
    )
    parser.add_argument(
        "--engines",
        nargs="+",
        choices=engines.NAMES,
        default=engines.NAMES,
        metavar="NAME",
        help="any of %(choices)s (default: all)",
    )
    parser.add_argument(
        "--threads",
        nargs="+",
        type=count,
        default=[1, 2],
        metavar="N",
        help="thread counts (default: 1 2)",
    )
    parser.add_argument(
        "--rounds",
        type=count,
        default=3,
        metavar="N",
        help="processes for each engine, model and thread count (default: 3)",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the speed-ups as SVG")
    args = parser.parse_args()
    for path in (args.json, args.chart):
        if path and not path.parent.is_dir():
            parser.error(f"there is no folder {path.parent}")
    return args


def _version(name: str) -> str:
    try:
        return importlib.metadata.version(engines.package_of(name))
    except importlib.metadata.PackageNotFoundError:
        return "(local build)"


if __name__ == "__main__":
    try:
        sys.exit(main())
    except cache.UnavailableError as error:
        sys.exit(f"bench: {error}")
