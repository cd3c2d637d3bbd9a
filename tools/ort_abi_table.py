"""Prints the lists that end docs/ort-abi.md, from the table of ONNX Runtime's entries."""

import re
import textwrap
from pathlib import Path

ENTRIES = Path(__file__).resolve().parents[1] / "bindings/ort_abi/entries.inc"
SLOT = re.compile(r"^([A-Z_]+?)(?:_OF\([^,]+,\s+|\()(\w+)", re.MULTILINE)

# An entry belongs to the first subject whose pattern it matches.
SUBJECTS = {
    "Other providers": r"ROCM|OpenVINO|TensorRT|MIGraphX|CANN|Dnnl|VitisAI",
    "Sparse tensors and opaque values": r"Sparse|^Use\w+Indices|Opaque",
    "Control of threads": r"Thread",
    "Custom operators": r"^Kernel|KernelInfo|CustomOp|^ShapeInfer|OpAttr|Op$|^Logger_",
    "Graphs and nodes": r"ValueInfo|^Graph_|^Node_|Release(Node|Graph|Model)$|InitializerInfo",
    "Other tables": r"Api$|Experimental",
    "Plug-in providers, devices and streams": r"Ep|Device|Stream|Compatibility|Provider|Shared",
    "The rest": r"",
}


def slots() -> list[tuple[str, str]]:
    """Each slot's kind (ENTRY, NO_EFFECT, ABSENT or ABSENT_VOID) and name, in order."""
    return SLOT.findall(ENTRIES.read_text())


def listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def lists() -> str:
    idle = [name for kind, name in slots() if kind == "NO_EFFECT"]
    absent = [name for kind, name in slots() if kind.startswith("ABSENT")]
    served_count = len(slots()) - len(idle) - len(absent)
    summary = (
        f"Of the table's {len(slots())} entries, {served_count} are served. "
        f"These {len(idle)} succeed and have no effect: {listed(idle)}."
    )
    lines = ["", textwrap.fill(summary, 100), "", f"These {len(absent)} are not implemented:", ""]
    lines += ["| Subject | Entries |", "|---|---|"]
    for subject, pattern in SUBJECTS.items():
        names = [name for name in absent if re.search(pattern, name)]
        absent = [name for name in absent if name not in names]
        if names:
            lines.append(f"| {subject} | {listed(names)} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(lists(), end="")
