"""Libraries of custom operators, built against ONNX Runtime's headers and kept in the cache."""

import hashlib
import shutil
from pathlib import Path

import onnx
from ort_packages import cpp_package, go_module, run

from bench import cache

SOURCES = Path(__file__).with_name("custom")
HEADER = '<ir_version: 10, opset_import: ["": 21, "local": 1, "test": {}]>'


def build(runtime, names, headers):
    """A library keeps the API that it was last given, so each runtime has a copy of its own."""
    contents = b"".join((SOURCES / name).read_bytes() for name in names) + bytes(headers)
    folder = cache.root() / f"custom-operators-{hashlib.sha256(contents).hexdigest()[:16]}"
    library, copy = folder / "library.so", folder / f"for-{runtime}.so"
    if not library.exists():
        sources = [SOURCES / name for name in names if name.endswith(".cc")]
        options = "-std=c++17", "-shared", "-fPIC", "-fvisibility=hidden", "-Wall", "-Werror"
        with cache.publishing(library) as draft:
            run("g++", *options, "-isystem", headers, *sources, "-o", draft)
    if not copy.exists():
        with cache.publishing(copy) as draft:
            shutil.copy(library, draft)
    return str(copy)


def plain_library(runtime):
    return build(runtime, ["common.h", "operators.cc", "probe.cc"], go_module())


def wrapped_library(runtime):
    return build(runtime, ["wrapped.cc"], cpp_package() / "include/onnxruntime/core/session")


def parse(graph, opset=1):
    """A model from a graph, and perhaps functions, in ONNX's text syntax."""
    return onnx.parser.parse_model(HEADER.format(opset) + graph)
