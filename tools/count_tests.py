"""Prints how many tests passed in build folders, from the logs that the test runners left there."""

import argparse
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

CMOCKA_OUTCOMES = {"OK": "passed", "FAILED": "failed", "ERROR": "failed", "SKIPPED": "skipped"}
NO_CMOCKA = "all skipped, because cmocka is not installed (Debian: libcmocka-dev)"
NO_NODE = "all skipped, because Node.js 20 or later is not installed"


def count_c_tests(build: Path) -> Counter[str] | None:
    """Return None if the tests were not built."""
    if re.search(r"^CMOCKA_\w+:\w+=.*NOTFOUND$", (build / "CMakeCache.txt").read_text(), re.M):
        return None
    log = (build / "Testing/Temporary/LastTest.log").read_text(errors="replace")
    # cmocka's closing summary repeats these labels, but no RUN line comes before it.
    outcomes = re.findall(
        rf"^\[ RUN +\].*?^\[ +({'|'.join(CMOCKA_OUTCOMES)}) +\]", log, re.MULTILINE | re.DOTALL
    )
    return Counter(CMOCKA_OUTCOMES[outcome] for outcome in outcomes)


def junit_outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    skipped = case.find("skipped")
    if skipped is None:
        return "passed"
    return "known to fail" if skipped.get("type") == "pytest.xfail" else "skipped"


def count_junit(report: Path) -> Counter[str]:
    return Counter(map(junit_outcome, ElementTree.parse(report).iter("testcase")))


def count_tests(build: Path) -> Iterator[tuple[str, Counter[str], str]]:
    """Yield each language, its outcomes, and what to say if it has none."""
    c_counts = count_c_tests(build)
    yield "C", c_counts or Counter(), NO_CMOCKA if c_counts is None else "none ran"
    yield "Python", count_junit(build / "pytest.xml"), "none ran"
    if not re.search(r"^FERRULE_SANITIZE:\w+=.", (build / "CMakeCache.txt").read_text(), re.M):
        if (build / "cuda.xml").exists():
            yield "CUDA", count_junit(build / "cuda.xml"), "none ran"
        report = build / "node.xml"
        yield "JavaScript", count_junit(report) if report.exists() else Counter(), NO_NODE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="+", type=Path, metavar="BUILD")
    parser.add_argument("--forbid-skips", action="store_true", help="fail unless every test ran")
    args = parser.parse_args()

    failed = skipped = False
    for build in args.builds:
        for language, counts, if_none in count_tests(build):
            parts = [f"{count} {outcome}" for outcome, count in counts.most_common()]
            print(f"{build}, {language} tests: {', '.join(parts) or if_none}")
            failed |= counts["failed"] > 0
            skipped |= not counts or counts["skipped"] > 0
    if skipped and args.forbid_skips:
        print("Every test must run, and some did not.", file=sys.stderr)
        return 1
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
