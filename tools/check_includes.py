"""Checks that includes point one way.

A folder of src/ includes only itself and the folders before it, and only src/base includes the
operating system's headers. The library's clients include ferrule.h and their own headers.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ORDER = (
    *("base", "kernels", "tensor", "graph", "formats"),
    *("ops", "optimizer", "runtime", "providers", "session"),
)
CLIENTS = ("bindings", "cli", "compat", "examples")
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)')
SYSTEM_HEADER = re.compile(r"(sys|linux)/.*|(dirent|dlfcn|fcntl|pthread|sched|unistd|windows)\.h")


def locate(header: str, source: Path, root: Path) -> Path | None:
    """Return the project's file that an include names, relative to the root."""
    for folder in (root / source.parent, root / "src", root / "include"):
        if (folder / header).is_file():
            return (folder / header).resolve().relative_to(root)
    return None


def objection(source: Path, header: str, target: Path | None) -> str | None:
    """Return why `source` may not include `header`, which is `target` if it is the project's."""
    top, folder = source.parts[:2]
    in_library = target is not None and target.parts[0] == "src"
    if top in CLIENTS:
        return "a client of the library includes only ferrule.h" if in_library else None
    if folder not in ORDER:
        return f"src/{folder} has no place in the order of folders"
    if target is None:
        is_allowed = folder == "base" or not SYSTEM_HEADER.fullmatch(header)
        return None if is_allowed else "only src/base knows the operating system"
    allowed = ORDER[: ORDER.index(folder) + 1]
    if target.parts[0] == "include" or (in_library and target.parts[1] in allowed):
        return None
    return f"src/{folder} includes only {', '.join(allowed)}"


def find_faults(root: Path) -> Iterator[str]:
    for top in ("src", *CLIENTS):
        for path in sorted((root / top).rglob("*.[ch]")):
            source = path.relative_to(root)
            for number, line in enumerate(path.read_text().splitlines(), 1):
                if not (match := INCLUDE.match(line)):
                    continue
                header = match[1]
                if reason := objection(source, header, locate(header, source, root)):
                    yield f"{source}:{number}: {header}: {reason}"


if __name__ == "__main__":
    sys.exit("\n".join(find_faults(Path(__file__).resolve().parents[1])) or None)
