"""Prints the line coverage of src/ from the counters that tests left in a build folder."""

import argparse
import json
import subprocess
import sys
from collections import defaultdict
from itertools import groupby
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "src"
LEAST_PERCENT = 90
NEED_A_GPU = ("providers/cuda", "providers/gpu", "providers/webgpu")

Lines = dict[int, bool]  # whether each has run


def read_counters(build: Path) -> dict[str, Lines]:
    """A line has run if it has in any object: kernels and headers are compiled into several."""
    files: dict[str, Lines] = defaultdict(dict)
    command: list[str | Path] = ["gcov", "--json-format", "--stdout"]
    command += sorted((build / "src").rglob("*.gcno"))
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for unit in map(json.loads, output.splitlines()):
        for file in unit["files"]:
            path = Path(unit["current_working_directory"], file["file"]).resolve()
            if path.is_relative_to(SOURCE):
                lines = files[path.relative_to(SOURCE).as_posix()]
                for line in file["lines"]:
                    number = line["line_number"]
                    lines[number] = lines.get(number, False) or line["count"] != 0
    return files


def count_missed(lines: Lines) -> int:
    return len(lines) - sum(lines.values())


def missed_ranges(lines: Lines) -> str:
    runs = [list(run) for has_run, run in groupby(sorted(lines), lines.get) if not has_run]
    return " ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs)


def report(title: str, files: list[Lines]) -> float:
    total, missed = sum(map(len, files)), sum(map(count_missed, files))
    percent = 100 * (total - missed) / total
    print(f"{title:16} {percent:5.1f}% of {total} lines")
    return percent


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--gaps", type=int, default=10, help="how many files' missed lines to list")
    args = parser.parse_args()

    counters = read_counters(args.build)
    files = {name: lines for name, lines in counters.items() if not name.startswith(NEED_A_GPU)}
    for name in sorted(files, key=lambda name: -count_missed(files[name]))[: args.gaps]:
        print(f"src/{name} misses {count_missed(files[name])}: {missed_ranges(files[name])}")
    for folder, names in groupby(sorted(files), lambda name: name.partition("/")[0]):
        report(f"src/{folder}", [files[name] for name in names])
    if report("src", list(files.values())) < LEAST_PERCENT:
        print(f"Coverage must be at least {LEAST_PERCENT}%.", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
