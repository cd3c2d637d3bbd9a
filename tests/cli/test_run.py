"""`ferrule run`."""

import json
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper


def constants_model(arrays):
    """A model without inputs that returns `arrays`, a dict by output name."""
    nodes = [
        helper.make_node("Constant", [], [name], value=numpy_helper.from_array(array))
        for name, array in arrays.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in arrays]
    return helper.make_model(helper.make_graph(nodes, "constants", [], outputs))


def outputs_of(result):
    return json.loads(result.stdout, parse_constant=pytest.fail)["outputs"]


@pytest.mark.usefixtures("subtractor")
@pytest.mark.parametrize("feeds", ["b=b.npy a=a.npy", "a.npy b.npy", "b.npy a=a.npy"])
def test_outputs_are_summarised(run_ferrule, feeds):
    assert run_ferrule("run", "m.onnx", *feeds.split()).stdout.splitlines() == [
        "diff: float[1,2]  min 4  max 6 (at 1)  mean 5",
        "  [4, 6]",
        "neg: float[1,2]  min -8  max -5 (at 0)  mean -6.5",
        "  [-5, -8]",
    ]


@pytest.mark.usefixtures("subtractor")
def test_the_outputs_asked_for_are_saved(run_ferrule, tmp_path):
    result = run_ferrule("run", "m.onnx", "a.npy", "b.npy", "--output=neg", "-o", "new/out/")
    assert result.stdout == "neg: new/out/neg.npy\n"
    (path,) = (tmp_path / "new/out").iterdir()
    np.testing.assert_array_equal(np.load(path), np.float32([[-5, -8]]), strict=True)


@pytest.mark.usefixtures("subtractor")
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("a=a.npy", "'b'"),
        ("a=a.npy c=b.npy", "no input 'c'; its inputs are 'a', 'b'"),
        ("a=a.npy a=b.npy", "'a' is given twice"),
        ("a.npy b.npy a.npy", "no input left for 'a.npy'"),
        ("a.npy b=absent.npy", "absent.npy"),
        ("a.npy b=m.onnx", "input 'b'"),
        ("a.npy b.npy --output sum", "sum"),
        ("a.npy b.npy -o a.npy", "'a.npy' exists and is not a folder"),
        ("a.npy b.npy --output-dir=", "cannot create the folder ''"),
        ("\x1b[2J=a.npy", "no input '\\x1b[2J'"),
    ],
)
def test_a_failure_names_its_cause(run_ferrule, words, cause):
    result = run_ferrule("run", "m.onnx", *words.split(), status=1)
    assert result.stdout == ""
    assert cause in result.stderr


def test_names_and_paths_may_hold_equals_signs(run_ferrule, save_model, tmp_path):
    save_model('g (float[1] x, float[1] "x=y") => (float[1] z) { z = Sub(x, "x=y") }')
    np.save(tmp_path / "n=5.npy", np.float32([5]))
    np.save(tmp_path / "two.npy", np.float32([2]))
    assert "[3]" in run_ferrule("run", "m.onnx", "x=y=two.npy", "x=n=5.npy").stdout


def test_file_names_are_safe_and_distinct(run_ferrule, save_model, tmp_path):
    names = ["../up", "/abs", "..", "a/b", "a:b", "A_B", "a_b-2", "-rf", "n" * 300, "n" * 301, "字"]
    save_model(constants_model({name: np.array(i) for i, name in enumerate(names)}))
    outputs = outputs_of(run_ferrule("run", "m.onnx", "-o", "out", "--json"))
    paths = [Path(output["path"]) for output in outputs]
    assert [np.load(tmp_path / path) for path in paths] == list(range(len(names)))
    assert len({path.name.lower() for path in paths}) == len(names)
    assert all(path.parent == Path("out") and path.name[0] not in ".-" for path in paths)


def test_containers_become_folders(run_ferrule, save_model, tmp_path):
    save_model(
        """g (float[1, 2] x) => (seq(float[1, 2]) items, seq(map(int64, float)) maps,
                                 optional(float) nothing) {
               items = SequenceConstruct(x, x)
               maps = ai.onnx.ml.ZipMap <classlabels_int64s = [7, 9]> (x)
               nothing = Optional <type = float> ()
           }"""
    )
    np.save(tmp_path / "x.npy", np.float32([[0.25, 0.75]]))
    text = run_ferrule("run", "m.onnx", "x.npy").stdout
    assert text.endswith("maps: sequence of 1\n  0: {7: 0.25, 9: 0.75}\nnothing: none\n")

    items, maps, nothing = outputs_of(run_ferrule("run", "m.onnx", "x.npy", "-o", "out", "--json"))
    assert (items["length"], maps["first"][0]["keys"]["first"]) == (2, [7, 9])
    assert nothing == {"name": "nothing", "kind": "none"}
    out = tmp_path / "out"
    assert {str(path.relative_to(out)): np.load(path).tolist() for path in out.rglob("*.npy")} == {
        "items/0.npy": [[0.25, 0.75]],
        "items/1.npy": [[0.25, 0.75]],
        "maps/0/keys.npy": [7, 9],
        "maps/0/values.npy": [0.25, 0.75],
    }


def test_json_keeps_awkward_values(run_ferrule, save_model):
    arrays = {
        "special": np.float32([np.nan, -np.inf, 0.1]),
        "signed": np.int64([-(2**63), 2**53 + 1]),
        "unsigned": np.uint64([2**64 - 1]),
        "empty": np.zeros((0, 2)),
        "words": np.array(['"\n'], object),
        "truth": np.array([True, False]),
        "complex": np.complex64([1 - 2j]),
    }
    save_model(constants_model(arrays))
    outputs = outputs_of(run_ferrule("run", "m.onnx", "--json"))
    assert [output["first"] for output in outputs] == [
        ["nan", "-inf", 0.100000001],
        [-(2**63), 2**53 + 1],
        [2**64 - 1],
        [],
        ['"\n'],
        [True, False],
        ["1-2j"],
    ]
    assert (outputs[0]["nan_count"], outputs[0]["argmax"], outputs[0]["mean"]) == (1, 2, None)


def bit_patterns(code):
    """Every value of a type of at most a byte, and a spread of those of a two-byte type."""
    dtype = helper.tensor_dtype_to_np_dtype(code)
    if dtype.itemsize == 2:
        return np.uint16([*range(0, 1 << 16, 128), 1, 0x3FF, 0x7BFF]).view(dtype)
    bits = next(bits for bits in (8, 4, 2) if str(bits) in dtype.name[:6])
    return np.arange(1 << bits).astype(np.uint8).view(dtype)


SMALL_TYPES = [
    code
    for code in sorted(helper.get_all_tensor_dtypes() - {TensorProto.BOOL})
    if helper.tensor_dtype_to_np_dtype(code).itemsize <= 2
]


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("code", SMALL_TYPES, ids=TensorProto.DataType.Name)
def test_small_types_are_decoded(run_ferrule, save_model, code):
    values = bit_patterns(code)
    save_model(constants_model({f"y{i}": values[i : i + 10] for i in range(0, len(values), 10)}))
    outputs = outputs_of(run_ferrule("run", "m.onnx", "--json"))
    shown = [float(value) for output in outputs for value in output["first"]]
    np.testing.assert_array_equal(np.float32(shown), values.astype(np.float32))
