"""The library's options as flags, `ferrule providers`, and Ctrl-C."""

import json
import signal
import subprocess

import numpy as np
import pytest

SCALER = "g (float[2] x) => (float[2] y) <float[2] w = {1, 1}> { m = Mul(x, w)  y = Neg(m) }"


@pytest.fixture
def run(run_ferrule, save_model, tmp_path):
    save_model(SCALER)
    np.save(tmp_path / "x.npy", np.float32([2, 3]))
    return lambda *words, status=0: run_ferrule("run", *words, "m.onnx", "x.npy", status=status)


@pytest.mark.parametrize(
    ("words", "is_on"),
    [([""], True), (["", "true"], True), (["=1"], True), (["", "false"], False), (["=0"], False)],
)
def test_a_switch_needs_no_value(run, tmp_path, words, is_on):
    result = run("--enable-profiling" + words[0], *words[1:])
    traces = [path.name for path in tmp_path.glob("*.json")]
    assert len(traces) == is_on
    assert result.stderr.splitlines() == [f"ferrule: the profile is in {name}" for name in traces]


def test_a_trace_that_cannot_be_written_is_an_error(run):
    result = run("--enable-profiling", "--profile-file-prefix", "absent/p", status=1)
    assert "absent/p_" in result.stderr


def test_list_options_repeat(run):
    report = json.loads(run("--json", "--extra-output", "m", "--extra-output=w").stdout)
    assert [output["name"] for output in report["outputs"]] == ["y", "m", "w"]


def test_an_initializer_comes_from_a_file(run, tmp_path):
    np.save(tmp_path / "w.npy", np.float32([10, 100]))
    assert "[-20, -300]" in run("--initializer", "w=w.npy").stdout
    assert "'typo'" in run("--initializer", "typo=w.npy", status=1).stderr
    assert "initializer 'w'" in run("--initializer", "w=absent.npy", status=1).stderr


def test_providers_say_why_they_are_not_available(run_ferrule):
    listed = json.loads(run_ferrule("providers", "--json").stdout)["providers"]
    assert listed[-1] == {"name": "cpu", "available": True, "reason": None}
    reason = "the dml provider is not available: it needs Windows"
    assert {"name": "dml", "available": False, "reason": reason} in listed
    text = run_ferrule("providers").stdout
    for provider in listed:
        assert provider["available"] or provider["name"] in provider["reason"]
        assert f"  {provider['name']:8}{provider['reason'] or 'available'}\n" in text


@pytest.mark.parametrize("command", ["bench", "profile", "check"])
def test_ctrl_c_ends_an_endless_run_and_keeps_its_trace(
    ferrule_binary, save_model, tmp_path, command
):
    save_model(
        """g (float[99999] x) => (y) <bool go = {1}> { y = Loop("", go, x)
           <body = b (int64 i, bool c, float[99999] a) => (bool c, n) { n = Sin(a) }> }"""
    )
    with subprocess.Popen(
        [ferrule_binary, command, "m.onnx", "--enable-profiling"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A test runner in the background passes the signal on as ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert process.stdout.readline() == "Inputs\n"
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    (trace,) = tmp_path.glob("*.json")
    assert process.returncode == -signal.SIGINT
    assert errors == f"ferrule: the profile is in {trace.name}\nferrule: interrupted\n"
    assert json.loads(trace.read_text())
