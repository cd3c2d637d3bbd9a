"""Finding the libraries and the disk's cache, each time in a new process; and the ways in."""

import ctypes.util
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import assert_matches, normal
from nvidia_packages import LIBRARIES, compile_cxx
from on_gpu import CPU, CUDA, layers

import ferrule

ROOT = Path(__file__).parents[2]


@pytest.fixture
def model_path(rng, tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(layers(rng).SerializeToString())
    np.save(tmp_path / "x.npy", normal(rng, 2, 64))
    return path


@pytest.fixture
def only(stand_in, tmp_path, monkeypatch):
    """Leaves new processes a folder with only these of the stand-in's libraries."""

    def provide(*names):
        folder = tmp_path / "libraries"
        folder.mkdir()
        for name in names:
            (folder / name).symlink_to(stand_in.folder / "stand_in.so")
        monkeypatch.setenv("FERRULE_CUDA_PATH", str(folder))

    return provide


@pytest.fixture
def reason(run_ferrule):
    def ask():
        providers = json.loads(run_ferrule("providers", "--json").stdout)["providers"]
        return next(entry["reason"] for entry in providers if entry["name"] == "cuda")

    return ask


def test_the_declarations_agree_with_nvidia_s_headers(toolkit):
    compile_cxx(toolkit, "-fsyntax-only", "-I", ROOT / "src", ROOT / "tests/gpu/declarations.cc")


@pytest.mark.skipif(bool(ctypes.util.find_library("cuda")), reason="the machine has a driver")
def test_no_driver(only, reason):
    only()
    assert "NVIDIA's driver" in reason()


@pytest.mark.parametrize(
    ("setting", "value", "message"),
    [
        ("device_count", 0, "there is no NVIDIA GPU: look at nvidia-smi"),
        ("driver_version", 11080, "the driver is for CUDA 11.8; update it"),
        ("driver_version", 12040, "needs that of CUDA 12: pip install nvidia-cuda-nvrtc-cu12"),
        ("architecture", 70, "needs that of CUDA 12"),
    ],
)
def test_a_machine_that_will_not_do(only, reason, monkeypatch, setting, value, message):
    only(*LIBRARIES)
    monkeypatch.setenv(f"STAND_IN_{setting}", str(value))
    assert message in reason()


def test_the_libraries_of_cuda_12_serve_too(only, reason, monkeypatch):
    only("libcuda.so.1", "libnvrtc.so.12", "libcublasLt.so.12")
    monkeypatch.setenv("STAND_IN_driver_version", "12040")
    assert reason() is None


def test_a_missing_library(only, reason, monkeypatch):
    only("libcuda.so.1", "libnvrtc.so.12")
    monkeypatch.setenv("STAND_IN_driver_version", "12040")
    assert "needs the library cuBLASLt" in reason()


def test_a_context_that_cannot_be_made(stand_in, run_ferrule, model_path, monkeypatch):
    monkeypatch.setenv("STAND_IN_context_error", "2")
    result = run_ferrule("run", model_path, "x.npy", "--providers", "cuda")
    assert "could not make a context (CUDA_ERROR_OUT_OF_MEMORY" in result.stderr


def test_python_finds_the_libraries_in_nvidia_s_packages(tmp_path, only):
    """The driver here has no libraries beside it, and so the real ones must be found."""
    only()
    source = tmp_path / "bare.cc"
    source.write_text(
        '#include "providers/cuda/api.h"\n'
        '#define ANSWER(name, parameters) extern "C" int name(int *first) { \\\n'
        '    if (#name == __builtin_strstr(#name, "cuD")) *first = 13000; return 0; }\n'
        "FR_CUDA_DRIVER_FUNCTIONS(ANSWER)\n"
    )
    subprocess.run(
        [
            "g++",
            "-shared",
            "-fPIC",
            "-I",
            ROOT / "src",
            source,
            "-o",
            tmp_path / "libraries/libcuda.so.1",
        ],
        check=True,
    )
    script = "import ferrule; print(ferrule.get_available_providers(), ferrule.get_device())"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == f"{[CUDA, CPU]} GPU\n", result.stderr


@pytest.mark.parametrize(
    ("architecture", "target"), [(75, "sm_75"), (120, "sm_120"), (130, "compute_121")]
)
def test_kernels_are_compiled_for_the_device(
    stand_in, run_ferrule, model_path, tmp_path, monkeypatch, architecture, target
):
    monkeypatch.setenv("STAND_IN_architecture", str(architecture))
    monkeypatch.setenv("FERRULE_KERNEL_CACHE", str(tmp_path / "cache"))
    run_ferrule("run", model_path, "x.npy", "--providers", "cuda")
    (entry,) = (tmp_path / "cache").iterdir()
    assert f"--gpu-architecture={target}\n".encode() in entry.read_bytes()


def test_the_disk_s_cache_is_used_and_mended(run_ferrule, model_path, tmp_path, monkeypatch):
    monkeypatch.setenv("FERRULE_KERNEL_CACHE", str(tmp_path / "new" / "cache"))

    def run():
        run_ferrule("run", model_path, "x.npy", "--providers", "cuda", "--strict-providers", "true")
        (entry,) = (tmp_path / "new" / "cache").iterdir()
        return entry, entry.stat().st_ino

    entry, first_inode = run()
    assert run() == (entry, first_inode)
    whole = entry.read_bytes()
    for damaged in whole[:-9] + b"?" + whole[-8:], whole[:100], b"":
        entry.write_bytes(damaged)
        run()
        assert entry.read_bytes() == whole


def test_a_cache_that_cannot_be_written_is_done_without(run_ferrule, model_path, monkeypatch):
    monkeypatch.setenv("FERRULE_KERNEL_CACHE", str(model_path / "cache"))
    assert not run_ferrule("run", model_path, "x.npy", "--providers", "cuda").stderr


def test_the_command_checks_and_profiles_on_the_device(run_ferrule, model_path):
    flags = ["--providers", "cuda", "--provider-option", "cuda.use_tf32=0"]
    run_ferrule("check", model_path, *flags)
    assert "cuda" in run_ferrule("profile", model_path, *flags).stdout


def test_onnx_engine(rng, model_path):
    engine = ferrule.ONNXEngine(
        model_path, 0, ferrule.Backend.cuda, provider_option={"use_tf32": 0}
    )
    x = normal(rng, 2, 64)
    assert engine.providers == [CUDA, CPU]
    assert_matches(engine(x=x)["y"], ferrule.ONNXEngine(model_path)(x=x)["y"], 1e-4, 1e-5)


def test_names_reach_neither_the_source_nor_the_terminal(
    run_ferrule, parse_model, tmp_path, monkeypatch
):
    """The cache holds each kernel's source. NonZero is declined, which the log tells by name."""
    hostile = "\x1b[2JMARK*/\n#error "
    model = parse_model(
        """g (float[N, 64] x) => (float[64, 64] y, int64[2, M] at)
           { t = Transpose(x)  a = MatMul(t, x)  b = Erf(a)  y = Softmax(b)  at = NonZero(y) }"""
    )
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = hostile
    for named in *model.graph.input, *model.graph.output, *model.graph.node:
        named.name += hostile
    for node in model.graph.node:
        node.input[:] = [name + hostile for name in node.input]
        node.output[0] += hostile
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    monkeypatch.setenv("FERRULE_KERNEL_CACHE", str(tmp_path / "cache"))
    flags = "--providers", "cuda", "--strict-providers"
    printed = run_ferrule("optimize", "m.onnx", "o.onnx", *flags).stdout
    printed += run_ferrule("bench", "m.onnx", "-n", 1, *flags).stdout
    assert "Passes of the cuda provider" in printed
    assert "\x1b" not in printed
    sources = [entry.read_bytes() for entry in (tmp_path / "cache").iterdir()]
    assert sources
    assert not any(b"MARK" in source for source in sources)
