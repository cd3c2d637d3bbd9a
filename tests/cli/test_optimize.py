"""`ferrule optimize`."""

import json

import numpy as np
import onnx
import pytest

MODEL = """g (float[1, 1, 2, 2] x) => (float[1, 1, 2, 2] y)
    <float[1, 1, 1, 1] w = {2}, float one = {1}> {
    unused = Sin(x)  two = Add(one, one)  c = Conv(x, w)  m = Mul(c, two)  y = Relu(m) }"""


@pytest.fixture
def optimize(run_ferrule, save_model):
    def run(*words, model=MODEL, target="out.onnx"):
        save_model(model)
        return json.loads(run_ferrule("optimize", "m.onnx", target, "--json", *words).stdout)

    return run


def changes(report, *, in_file):
    passes = [each for each in report["passes"] if each["in_file"] == in_file]
    return {each["name"]: each["changes"] for each in passes if each["changes"]}


def counts(report):
    return {each["name"]: (each["before"], each["after"]) for each in report["operators"]}


def test_each_pass_says_what_it_did(optimize, tmp_path):
    report = optimize()
    assert changes(report, in_file=True) == {
        "DeadNodeElimination": "Sin -1",
        "ConstantFolding": "Add -1",
        "ConvFolding": "Mul -1",
    }
    assert changes(report, in_file=False)["EpilogueFusion"] == "Relu -1"
    assert "ferrule.Conv +1" in changes(report, in_file=False)["ChannelsLast"]
    saved = [each for each in report["passes"] if each["in_file"]]
    assert (saved[0]["nodes_before"], saved[-1]["nodes_after"]) == (5, 2)
    gone = dict.fromkeys(["Sin", "Add", "Mul"], (1, 0))
    assert counts(report) == gone | {"Conv": (1, 1), "Relu": (1, 1)}
    nodes = onnx.load(tmp_path / "out.onnx").graph.node
    assert [node.op_type for node in nodes] == ["Conv", "Relu"]


def test_a_pass_that_keeps_the_counts_is_still_reported(optimize):
    model = """g (float[2, 3, 4] x) => (float[3, 2, 4] a, float[3, 4, 2] y) {
        a = Transpose <perm = [1, 0, 2]> (x)  y = Transpose <perm = [0, 2, 1]> (a) }"""
    assert changes(optimize(model=model), in_file=True) == {"TransposeOptimizer": "rewritten"}


def test_new_operators_are_counted(optimize):
    model = """g (float[4] x) => (float[4] y) <float root = {1.4142135}, float one = {1},
        float half = {0.5}> {
        d = Div(x, root)  e = Erf(d)  a = Add(e, one)  m = Mul(x, a)  y = Mul(m, half) }"""
    assert counts(optimize(model=model))["Gelu"] == (0, 1)


def test_options_choose_the_passes(optimize):
    assert optimize("--graph-optimization-level", "disabled")["passes"] == []
    assert counts(optimize("--disabled-passes", "ConvFolding"))["Mul"] == (1, 1)


@pytest.mark.parametrize("target", ["m.onnx", "m.ort"])
def test_the_result_runs(optimize, run_ferrule, tmp_path, target):
    assert counts(optimize(target=target))["Mul"] == (1, 0)
    np.save(tmp_path / "x.npy", np.float32([[[[1, -2], [3, 4]]]]))
    assert "[4, 0, 12, 16]" in run_ferrule("run", target, "x.npy").stdout


def test_the_text_says_which_passes_are_in_the_file(run_ferrule, save_model):
    save_model(MODEL)
    result = run_ferrule("optimize", "m.onnx", "out.onnx")
    saved, _, rest = result.stdout.partition("Passes of the cpu provider: not in the file")
    assert ("ConvFolding" in saved, "EpilogueFusion" in rest, result.stderr) == (True, True, "")
    assert rest.endswith("       5       2  in all\n\nWrote out.onnx\n")
    logged = run_ferrule("optimize", "m.onnx", "out.onnx", "--log-severity-level", 1).stderr
    assert "[I ferrule] pass ConvFolding" in logged


def test_a_file_that_cannot_be_written_is_an_error(run_ferrule, save_model):
    save_model(MODEL)
    result = run_ferrule("optimize", "m.onnx", "absent/out.onnx", status=1)
    assert (result.stdout, "absent/out.onnx" in result.stderr) == ("", True)
