"""The benchmark's own parts: its figures are only as good as these."""

import hashlib
import json
import math
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from bench import accuracy, cache, catalogue, comparison, flops, report, trial
from bench.catalogue import Model
from bench.comparison import Comparison, Score
from bench.sources import WheelMember

Shape = tuple[int, ...]


def one_node_model(
    path: Path, op: str, x: Shape, weights: list[Shape], attributes: dict[str, int]
) -> Path:
    constants = [
        numpy_helper.from_array(np.ones(shape, np.float32), f"w{i}")
        for i, shape in enumerate(weights)
    ]
    node = helper.make_node(op, ["x", *(each.name for each in constants)], ["y"])
    node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
    graph = helper.make_graph(
        [node],
        op,
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [None] * len(x))],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        constants,
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=opsets), path)
    return path


@pytest.mark.parametrize(
    ("op", "x", "weights", "attributes", "multiply_adds"),
    [
        ("Conv", (2, 4, 7, 7), [(6, 2, 3, 3)], {"group": 2}, (2 * 6 * 5 * 5) * (2 * 3 * 3)),
        ("ConvTranspose", (1, 4, 5), [(4, 3, 2)], {}, (4 * 5) * (3 * 2)),
        ("MatMul", (2, 3, 5), [(5, 7)], {}, 2 * 3 * 5 * 7),
        ("Gemm", (5, 3), [(7, 5)], {"transA": 1, "transB": 1}, 3 * 5 * 7),
        ("LSTM", (9, 2, 5), [(1, 12, 5), (1, 12, 3)], {"hidden_size": 3}, 9 * 2 * 12 * (5 + 3)),
        ("Add", (2, 3), [(3,)], {}, 0),
    ],
)
def test_counts_flops(
    tmp_path: Path,
    op: str,
    x: Shape,
    weights: list[Shape],
    attributes: dict[str, int],
    multiply_adds: int,
) -> None:
    path = one_node_model(tmp_path / "model.onnx", op, x, weights, attributes)
    assert flops.count(path, {"x": np.ones(x, np.float32)}) == 2 * multiply_adds


@pytest.mark.parametrize(
    ("found", "expected", "error"),
    [
        ([3, 5], [3, 4], 0.2),
        ([0, 0], [0, 0], 0),
        ([0, 1], [0, 0], math.inf),
        ([3, math.nan], [3, 4], math.inf),
        ([4], [4, 4], math.inf),
    ],
)
def test_the_worst_output_sets_the_error(
    found: list[float], expected: list[float], error: float
) -> None:
    large = np.full(1000, 1e6)
    worst = accuracy.worst_error([large, np.array(found)], [large, np.array(expected)])
    assert worst == pytest.approx(error)


def test_engines_take_turns_at_going_first() -> None:
    assert "".join(comparison.alternation("abc", rounds=3)) == "abcbcacab"


def test_a_trial_measures_the_memory_of_its_own_run(tmp_path: Path) -> None:
    path = one_node_model(tmp_path / "model.onnx", "Add", (1, 1), [(4096,)], {})
    feeds = {"x": np.ones((2048, 1), np.float32)}
    results = trial.run(["onnxruntime", "ferrule"], path, feeds, threads=1)
    assert list(results) == ["onnxruntime", "ferrule"]
    for result in results.values():
        (output,) = result.outputs
        assert output.shape == (2048, 4096)
        assert output.nbytes <= result.peak_bytes <= 3 * output.nbytes


def test_a_failed_trial_says_why(tmp_path: Path) -> None:
    results = trial.run(["onnxruntime"], tmp_path / "absent.onnx", {}, threads=1)
    assert "absent.onnx" in results["onnxruntime"]


def latency_means(ferrule_ms: list[float | None], peer_ms: list[float]) -> list[str]:
    """The last row of the latency table."""
    rows = []
    for ours, theirs in zip(ferrule_ms, peer_ms, strict=True):
        latencies = {"ferrule": ours, "onnxruntime": theirs}
        scores = {name: Score(ms, 1, 1, 0, 1, [ms]) for name, ms in latencies.items() if ms}
        rows.append(Comparison("model", "case", 1, 1.0, scores))
    versions = {"ferrule": "1", "onnxruntime": "1"}
    lines = report.to_markdown(report.Report("CPU", versions, 1, {1: 100.0}, rows)).splitlines()
    return next(line for line in lines if "geometric mean" in line).replace("|", "").split()[2:]


def test_a_ratio_above_one_favours_ferrule() -> None:
    assert latency_means([1, 4], [2, 32]) == ["2.00", "8.00", "4.00x"]


def test_a_failure_leaves_no_mean() -> None:
    assert latency_means([1, None], [2, 32]) == ["-", "8.00", "-"]


@pytest.fixture
def empty_cache(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """An empty cache, and a pip that sees only the wheel `toy`, which holds `toy.onnx`."""
    with zipfile.ZipFile(tmp_path / "toy-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("toy.onnx", "weights")
        wheel.writestr("toy-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: toy\nVersion: 1\n")
        wheel.writestr("toy-1.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.setenv("FERRULE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "models"


def toy(requirement: str, content: bytes) -> Model:
    checksum = hashlib.sha256(content).hexdigest()
    return Model("toy", WheelMember(requirement, "toy.onnx", checksum), [])


def test_a_model_is_fetched_once(empty_cache: Path) -> None:
    path = toy("toy==1", b"weights").fetch()
    assert path.read_bytes() == b"weights"
    assert list(empty_cache.iterdir()) == [path]
    assert toy("toy==2", b"not to be had").fetch() == path


def test_a_wrong_checksum_leaves_nothing_behind(empty_cache: Path) -> None:
    with pytest.raises(RuntimeError, match="expected SHA-256"):
        toy("toy==1", b"other weights").fetch()
    assert not list(empty_cache.iterdir())


@pytest.mark.usefixtures("empty_cache")
def test_a_failed_download_is_told_apart() -> None:
    with pytest.raises(cache.UnavailableError, match="toy==2"):
        toy("toy==2", b"weights").fetch()


def test_the_command_reports_on_a_real_model(tmp_path: Path) -> None:
    (model,) = (each for each in catalogue.MODELS if each.name == "magika")
    try:
        model.fetch()
    except cache.UnavailableError as error:
        pytest.skip(str(error))

    command = [sys.executable, "-m", "bench", "--models", "magika", "--threads", "1"]
    command += ["--engines", "ferrule", "onnxruntime", "--rounds", "1"]
    command += ["--json", str(tmp_path / "results.json")]
    tables = subprocess.check_output(command, cwd=cache.REPOSITORY, text=True)

    assert "vs onnxruntime" in tables
    (result,) = json.loads((tmp_path / "results.json").read_text())["comparisons"]
    assert result["scores"]["ferrule"]["relative_error"] < 1e-4
    assert result["scores"]["onnxruntime"]["ceiling_share"] > 0
