"""Sessions that run on a WebAssembly module of dist/, in Node.js or in Chromium."""

import base64
import itertools
import json
import shutil
import subprocess
import sys
import threading
import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from onnx import TensorProto, helper

import ferrule
from ferrule._errors import make_error

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
ESBUILD = ROOT / "node_modules/.bin/esbuild"
SEQUENCE, MAP = 2, 3


def encode(value, declared_dtype):
    if value is None:
        return None
    if isinstance(value, list):
        items = [encode(item, declared_dtype) for item in value]
        return {"kind": SEQUENCE, "dtype": declared_dtype, "items": items}
    if isinstance(value, dict):
        keys = np.array(list(value))
        values = np.array(list(value.values()), helper.tensor_dtype_to_np_dtype(declared_dtype))
        return {"kind": MAP, "items": [encode(keys, None), encode(values, None)]}
    array = np.asarray(value)
    if array.dtype.kind in "OU":
        return {"dtype": TensorProto.STRING, "dims": array.shape, "data": array.ravel().tolist()}
    dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
    return {"dtype": dtype, "dims": array.shape, "data": base64.b64encode(array.tobytes()).decode()}


def decode(value):
    if value is None:
        return None
    if "items" in value:
        items = [decode(item) for item in value["items"]]
        if value["kind"] == SEQUENCE:
            return items
        return dict(zip(items[0].tolist(), items[1].tolist(), strict=True))
    if value["dtype"] == TensorProto.STRING:
        return np.array(value["data"], object).reshape(value["dims"])
    dtype = helper.tensor_dtype_to_np_dtype(value["dtype"])
    return np.frombuffer(base64.b64decode(value["data"]), dtype).reshape(value["dims"]).copy()


def describe(port):
    shape = [None if size == "" else size for size in port["shape"]]
    return SimpleNamespace(name=port["name"], type=port["type"], shape=shape)


def bundle(source, platform, folder):
    """The bundle takes itself to lie in dist/, where it finds the workers' script."""
    bundled = folder / f"{source}.mjs"
    version = json.loads((ROOT / "package.json").read_text())["version"]
    subprocess.run(
        [
            *(ESBUILD, HERE / f"{source}.js", f"--outfile={bundled}"),
            *("--bundle", f"--platform={platform}", "--format=esm", "--log-level=warning"),
            f'--define:FERRULE_VERSION="{version}"',
            f'--define:import.meta.url="{(ROOT / "dist/driver.mjs").as_uri()}"',
        ],
        check=True,
    )
    return bundled


def driver_command(module, scratch, is_in_page):
    if is_in_page:
        return ["node", HERE / "page-driver.js", module, bundle("page", "browser", scratch)]
    version = subprocess.check_output(["node", "--version"], text=True)
    flags = ["--experimental-wasm-relaxed-simd"] if version.startswith("v20.") else []
    return ["node", *flags, bundle("driver", "node", scratch), module]


class Bridge:
    def __init__(self, variant, scratch, is_in_page=False):
        module = ROOT / "dist" / f"ferrule-{variant}.wasm"
        if not (shutil.which("node") and module.exists() and ESBUILD.exists()):
            pytest.skip("needs Node.js, and `make js` with clang 19 and wasi-libc")
        self.process = subprocess.Popen(
            driver_command(module, scratch, is_in_page),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.scratch = scratch
        self.ids = itertools.count()
        self.released = []
        self.lock = threading.Lock()

    def close(self):
        self.process.communicate()

    def call(self, command, **arguments):
        with self.lock:
            released = [self.released.pop() for _ in range(len(self.released))]
            request = {"command": command, "released": released, **arguments}
            print(json.dumps(request), file=self.process.stdin, flush=True)
            reply = json.loads(self.process.stdout.readline())
        sys.stderr.writelines(reply["log"])
        if "failure" not in reply:
            return reply["result"]
        assert "status" in reply, reply["failure"]
        raise make_error(reply["status"], reply["failure"])


class WasmSession:
    """As much of InferenceSession as tests of values need. The model is bytes or a path.

    Of `providers`, which are pairs of a short name and options, the first is used.
    """

    def __init__(self, bridge, model, options=None, providers=None, disabled_optimizers=()):
        is_bytes = isinstance(model, bytes)
        source = {"model": base64.b64encode(model).decode()} if is_bytes else {"path": str(model)}
        settings = (options or ferrule.SessionOptions())._to_settings()
        settings += [("disabled_passes", name) for name in disabled_optimizers]
        provider, provider_options = providers[0] if providers else ("cpu", {})
        settings += [("providers", provider)]
        settings += [
            ("provider_option", f"{provider}.{k}={v}") for k, v in provider_options.items()
        ]
        source["provider"] = {"name": provider, "options": provider_options}
        self.bridge, self.id = bridge, next(bridge.ids)
        self.ports = bridge.call("load", id=self.id, settings=settings, **source)
        weakref.finalize(self, bridge.released.append, self.id)

    def get_inputs(self):
        return [describe(port) for port in self.ports["inputs"]]

    def get_outputs(self):
        return [describe(port) for port in self.ports["outputs"]]

    def end_profiling(self):
        """For a session in a page."""
        path = self.bridge.scratch / "profile.json"
        path.write_text(self.bridge.call("end_profiling", id=self.id))
        return path

    def run(self, output_names, feeds):
        dtypes = {port["name"]: port["dtype"] for port in self.ports["inputs"]}
        outputs = self.bridge.call(
            "run",
            id=self.id,
            feeds=[[name, encode(value, dtypes.get(name))] for name, value in feeds.items()],
            fetches=output_names or [port["name"] for port in self.ports["outputs"]],
        )
        return [decode(output) for output in outputs]
