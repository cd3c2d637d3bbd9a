"""`ferrule check`."""

import json

import numpy as np
import pytest

# The convolution cancels exactly: 1e8 * 1 - 1e8 * 1. Folding an Add into its bias loses that Add,
# since -1e8 + 1 is -1e8 in a float. So the fault needs the fold, which exposing `c` prevents.
CANCELLING = """g (float[1, 1, 2, 2] x) => ({outputs})
    <float[1, 1, 1, 1] w = {{1e8}}, float[1] b = {{-1e8}}, float shift = {{{shift}}}> {{
    [before] a = Abs(x)  [also_before] e = Sqrt(a)
    [conv] c = Conv(e, w, b)  [add] d = Add(c, shift)
    {after} }}"""


@pytest.fixture
def cancelling(save_model, tmp_path):
    def save(after="[after] n = Sin(d)  [last] y = Neg(n)", outputs="y", shift="1.0"):
        save_model(CANCELLING.format(after=after, outputs=outputs, shift=shift))
        np.save(tmp_path / "x.npy", np.ones((1, 1, 2, 2), np.float32))

    return save


@pytest.fixture
def check(run_ferrule):
    def run(*words, status=0):
        return json.loads(run_ferrule("check", "m.onnx", "--json", *words, status=status).stdout)

    return run


def verdicts(report):
    return {output["name"]: output["verdict"] for output in report["outputs"]}


@pytest.mark.usefixtures("subtractor")
def test_a_sound_model_agrees(check, run_ferrule):
    report = check()
    assert (report["verdict"], report["first_differing"]) == ("agrees", None)
    assert verdicts(report) == {"diff": "agrees", "neg": "agrees"}
    assert "The outputs agree." in run_ferrule("check", "m.onnx", "a.npy").stdout


def test_a_fault_of_a_fusion_is_found_though_exposing_all_hides_it(check, cancelling):
    cancelling()
    assert check("x.npy", "--extra-output", "*")["verdict"] == "agrees"
    report = check("x.npy", status=1)
    assert report["first_differing"] == {
        "name": "d",
        "node": "add",
        "operator": "Add",
        "elements": 4,
        "differing_elements": 4,
        "largest_error": 1,
        "index": 0,
        "found": "0",
        "expected": "1",
    }
    assert report["vanishes_if_exposed"] == {"name": "c", "node": "conv", "operator": "Conv"}


def test_the_text_names_the_value_and_its_node(run_ferrule, cancelling):
    cancelling()
    text = run_ferrule("check", "m.onnx", "x.npy", status=1).stdout
    assert "The first value that differs is 'd', from node 'add' (Add)." in text
    assert "4 of 4 elements, by up to 1; element 0 is 0, not 1" in text


def test_outputs_take_their_place_in_the_order_of_execution(check, cancelling):
    cancelling(outputs="y, d, a")
    report = check("x.npy", status=1)
    assert verdicts(report) == {"y": "differs", "d": "differs", "a": "agrees"}
    assert report["first_differing"]["name"] == "d"
    assert check("x.npy", "--output", "a")["verdict"] == "agrees"


@pytest.mark.parametrize(
    "words",
    [
        ["--disabled-passes", "ConvFolding", "--graph-optimization-level", "basic"],
        ["--graph-optimization-level", "disabled"],
        ["--atol", "1"],
        ["--rtol", "1"],
    ],
)
def test_options_and_tolerances_apply(check, cancelling, words):
    cancelling()
    assert check("x.npy", *words)["verdict"] == "agrees"


@pytest.mark.parametrize(
    ("after", "found", "expected"),
    [
        ("y = Div(d, d)", "nan", "1"),
        ("y = Reciprocal(d)", "inf", "1"),
        ("y = Cast <to = 8> (d)", "0", "1"),
        ("y = NonZero(d)", "int64[4,0]", "int64[4,4]"),
        ("y = SequenceConstruct(x, d)", "0", "1"),
        (
            "i = Cast <to = 7> (d)  big = Constant <value_int = 4611686018427387904> ()"
            "y = Add(i, big)",
            str(2**62),
            str(2**62 + 1),
        ),
    ],
)
def test_every_kind_of_difference_counts(check, cancelling, after, found, expected):
    cancelling(after)
    (output,) = check("x.npy", status=1)["outputs"]
    assert (output["found"].removeprefix("-"), output["expected"]) == (found, expected)


def test_the_tolerance_follows_the_size_of_the_values(check, cancelling):
    cancelling(shift="1e-9")
    assert check("x.npy", status=1)["first_differing"]["name"] == "d"


def test_nans_and_infinities_in_the_same_places_agree(check, save_model, tmp_path):
    save_model("g (float[4] x) => (float[4] y) { y = Neg(x) }")
    np.save(tmp_path / "x.npy", np.float32([np.nan, np.inf, -np.inf, 1]))
    assert check("x.npy")["outputs"][0]["largest_error"] == 0


def test_unseeded_noise_is_not_taken_for_a_fault(check, run_ferrule, save_model):
    noisy = "g (float[9] x) => (y, z) {{ [dice] r = RandomUniformLike {} (x)  y = Add(x, r) {} }}"
    save_model(noisy.format("", "z = Neg(x)"))
    report = check(status=1)
    assert (verdicts(report), report["first_differing"]) == ({"y": "random", "z": "agrees"}, None)
    assert report["first_random"] == {"name": "r", "node": "dice", "operator": "RandomUniformLike"}
    assert "Give the random operator a seed" in run_ferrule("check", "m.onnx", status=1).stdout
    assert check("--output", "z")["verdict"] == "agrees"
    save_model(noisy.format("<seed = 1.0>", "z = Neg(x)"))
    assert check()["verdict"] == "agrees"


def test_a_fault_is_found_beside_noise(check, cancelling):
    cancelling("r = RandomNormalLike(x)  y = Neg(d)", outputs="r, y")
    report = check("x.npy", status=1)
    assert (report["first_differing"]["name"], report["first_random"]["name"]) == ("d", "r")


@pytest.mark.usefixtures("subtractor")
def test_a_provider_that_cannot_start_is_not_called_sound(run_ferrule):
    result = run_ferrule("check", "m.onnx", "--providers", "webgl", status=1)
    assert (result.stdout, "webgl provider is not available" in result.stderr) == ("", True)
