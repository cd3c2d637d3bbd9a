"""Unmodified clients in C++, Rust and Go, on the stand-in and on the real library."""

import json
import sys
import wave
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from ort_models import write_models
from ort_packages import ROOT, cpp_package, go_module, real_library, run, sanitizer_flags, stand_in
from tokenizers import Tokenizer

from bench import cache, catalogue, signals
from bench.accuracy import worst_error
from examples.embed_sentences import MODEL, QUERY, SENTENCES

pytestmark = pytest.mark.full

CLIENTS = Path(__file__).with_name("clients")
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}

# They skip on the real library's CPU build too.
GO_TESTS_THAT_SKIP = {
    *("TestCUDASession", "TestLoraAdapterOnCUDADevice", "TestTensorRTSession"),
    *("TestCoreMLSession", "TestCoreMLV2Session", "TestDirectMLSession", "TestOpenVINOSession"),
    *("TestRegisterCustomOpsLibrary", "TestCustomOpsLibrary"),  # need onnxruntime-extensions
}


@pytest.fixture(scope="module")
def run_watched(build_dir):
    """Runs a client under the build's sanitizers, or else under Valgrind. Leaks are failures."""

    def run_watched(*command, **keywords):
        if sanitizer_flags(build_dir):
            runtime = run("cc", "-print-file-name=libasan.so").stdout.strip()
            return run(*command, LD_PRELOAD=runtime, **keywords)
        # The storage of a thread that is still ending at exit counts as "possibly" lost.
        leaks = (
            "--leak-check=full",
            "--show-leak-kinds=definite",
            "--errors-for-leak-kinds=definite",
        )
        return run("valgrind", "--quiet", "--error-exitcode=99", *leaks, *command, **keywords)

    return run_watched


def fetch_model(name):
    try:
        return next(each for each in catalogue.MODELS if each.name == name).fetch()
    except cache.UnavailableError as error:
        pytest.skip(str(error))


def check_agreement(ours, real):
    """Returns the stand-in's numbers."""

    def read(result, kind):
        lines = (line.split(" ", 1) for line in result.stdout.splitlines())
        return [text for first, text in lines if first == kind]

    assert read(ours, "runtime")[0].startswith("Ferrule")
    assert read(real, "runtime")[0].startswith("ORT")
    assert read(ours, "fact") == read(real, "fact") != []
    found, expected = (
        [np.array(text.split(), np.float64) for text in read(result, "numbers")]
        for result in (ours, real)
    )
    assert worst_error(found, expected) < 1e-4
    return found


def test_a_cpp_program_runs_with_only_the_library_path_changed(build_dir, run_watched, tmp_path):
    headers = cpp_package() / "include/onnxruntime/core/session"
    program = tmp_path / "classify"
    (tmp_path / "libonnxruntime.so.1").symlink_to(real_library())
    options = "-std=c++17", "-Wall", "-Werror", "-pthread", "-isystem", headers
    run("g++", *options, CLIENTS / "classify.cc", real_library(), "-o", program)

    samples = ROOT / "examples/digits/samples.txt"
    command = program, samples.with_name("digits.onnx"), samples
    real = run(*command, LD_LIBRARY_PATH=tmp_path, **NO_GPU)
    ours = run_watched(*command, LD_LIBRARY_PATH=stand_in(build_dir).parent, **NO_GPU)
    assert ours.stderr == ""
    for probabilities in check_agreement(ours, real):
        assert (probabilities.reshape(-1, 10).argmax(axis=1) == np.loadtxt(samples)[:, 0]).all()


def test_a_released_sherpa_onnx_program_finds_the_same_speech(build_dir, run_watched, tmp_path):
    folder = cache.root() / "sherpa-onnx-2.0.1"
    if not folder.exists():
        with cache.publishing(folder) as draft:
            wheels = "sherpa-onnx-bin==2.0.1", "sherpa-onnx-core==2.0.1"
            run(sys.executable, "-m", "pip", "install", "--quiet", "--target", draft, *wheels)
    rate = 16000
    silence, speech = np.zeros(rate), signals.speech(signals.generator(), 1, rate, rate)[0]
    with wave.open(str(tmp_path / "in.wav"), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(np.int16(32767 * np.concatenate([silence, speech, silence])).tobytes())

    model = f"--silero-vad-model={fetch_model('silero_vad')}", "--silero-vad-threshold=0.05"
    command = folder / "bin/sherpa-onnx-vad", *model, "in.wav"
    run(*command, "real.wav", cwd=tmp_path, LD_LIBRARY_PATH=folder / "sherpa_onnx/lib")
    run_watched(*command, "ours.wav", cwd=tmp_path, LD_LIBRARY_PATH=stand_in(build_dir).parent)
    kept = (tmp_path / "ours.wav").read_bytes()
    assert kept == (tmp_path / "real.wav").read_bytes()
    assert rate < len(kept) / 2 < 2.5 * rate


def test_the_rust_crate_embeds_sentences(build_dir, run_watched, tmp_path):
    target = cache.root() / "rust-client"
    manifest = CLIENTS / "rust/Cargo.toml"
    run(
        "cargo", "build", "--quiet", "--locked", "--manifest-path", manifest, "--target-dir", target
    )
    try:
        tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    except OSError as error:
        pytest.skip(f"could not download MiniLM's tokenizer: {error}")

    command, folder = (target / "debug/embed", fetch_model("minilm")), write_models(tmp_path)

    def embed(runner, *texts):
        tokens = [",".join(map(str, each.ids)) for each in tokenizer.encode_batch(texts)]
        ours = runner(*command, *tokens, cwd=folder, ORT_DYLIB_PATH=stand_in(build_dir))
        return check_agreement(
            ours, run(*command, *tokens, cwd=folder, ORT_DYLIB_PATH=real_library())
        )

    # Under Valgrind even one word takes over a minute.
    embed(run_watched, "Hello")
    query, *others = embed(run_watched if sanitizer_flags(build_dir) else run, QUERY, *SENTENCES)
    assert "pasta" in SENTENCES[np.argmax(np.array(others) @ query)]


def test_the_go_module_passes_its_own_tests(build_dir):
    result = run(
        *("go", "test", "-json", "-count=1", *(["-asan"] if sanitizer_flags(build_dir) else [])),
        cwd=go_module(),
        ONNXRUNTIME_SHARED_LIBRARY_PATH=stand_in(build_dir),
        ONNXRUNTIME_EXTENSIONS_SHARED_LIBRARY_PATH="",
        ASAN_OPTIONS="detect_leaks=0",  # the suite never destroys some sessions and tensors
        **NO_GPU,
    )
    events = [json.loads(line) for line in result.stdout.splitlines()]
    outcomes = {each["Test"]: each["Action"] for each in events if "Test" in each}
    assert {test for test, action in outcomes.items() if action != "pass"} == GO_TESTS_THAT_SKIP
    assert len(outcomes) == 62
