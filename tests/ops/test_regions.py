"""RoiAlign, MaxRoiPool and NonMaxSuppression."""

import numpy as np
import pytest
from harness import check, normal, onnxruntime_oracle, reference_oracle, run

import ferrule

ERRORS = (ferrule.Fail, ferrule.InvalidArgument, ferrule.InvalidGraph, ferrule.RuntimeException)


def floats(*values):
    return np.array(values, np.float32)


def ones(*shape):
    return np.ones(shape, np.float32)


def draw_boxes(rng, *shape):
    corners = rng.uniform(-4, 14, (*shape, 2))
    return np.concatenate([corners, corners + rng.uniform(-1, 12, (*shape, 2))], -1).astype("f")


@pytest.mark.parametrize("seed", range(24))
def test_roi_align(seed):
    rng = np.random.default_rng(seed)
    dtype = rng.choice([np.float32, np.float64])
    takes_max = seed % 2
    x = normal(rng, 2, 130 if seed % 8 == 0 else 2, 9, 11, dtype=dtype)
    inputs = [x, draw_boxes(rng, 5).astype(dtype), rng.integers(0, 2, 5)]
    attrs = {
        "mode": ["avg", "max"][takes_max],
        "output_height": int(rng.integers(1, 5)),
        "output_width": int(rng.integers(1, 5)),
        "sampling_ratio": int(rng.integers(4)),
        "spatial_scale": float(rng.choice([0.5, 1])),
    }
    opset = 10 if seed % 3 == 0 and not takes_max else 16
    oracle = reference_oracle if takes_max else onnxruntime_oracle
    check("RoiAlign", inputs, attrs, opset=opset, expected=oracle, atol=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_max_roi_pool(seed):
    rng = np.random.default_rng(seed)
    rois = np.concatenate([rng.integers(0, 2, (9, 1)), draw_boxes(rng, 9)], 1).astype(np.float32)
    inputs = [normal(rng, 2, 130 if seed == 0 else 3, 9, 11), rois]
    attrs = {"pooled_shape": rng.integers(1, 8, 2).tolist(), "spatial_scale": 1 / (1 + seed % 2)}
    check("MaxRoiPool", inputs, attrs, expected=onnxruntime_oracle)
    expected = [run("MaxRoiPool", inputs, attrs)[0].astype(np.float64)]
    if set(attrs["pooled_shape"]) <= {1, 2, 4}:
        check("MaxRoiPool", [a.astype(np.float64) for a in inputs], attrs, expected=expected)


@pytest.mark.parametrize("seed", range(20))
def test_non_max_suppression(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.choice([1, 30, 2000]))
    scores = normal(rng, 2, 3, count).round(1)  # with ties
    limits = [np.array([rng.choice([1, 9, 2**62])]), floats(rng.uniform()), floats(0.2)]
    inputs = [draw_boxes(rng, 2, count), scores, *limits[: rng.integers(1, 4)]]
    attrs = {"center_point_box": seed % 2}
    check("NonMaxSuppression", inputs, attrs, expected=onnxruntime_oracle)


def test_scores_that_are_not_finite_have_an_order():
    boxes = floats([[i, i, i + 1, i + 1] for i in range(4)])
    inputs = [boxes, floats([[np.nan, -np.inf, 1, np.inf]]), np.array(9)]
    assert run("NonMaxSuppression", inputs)[0][:, 2].tolist() == [3, 2, 1, 0]
    assert run("NonMaxSuppression", [*inputs, None, floats(0)])[0][:, 2].tolist() == [3, 2]


def test_empty_tensors():
    nothing = [np.zeros((0, 3), np.int64)]
    check("NonMaxSuppression", [ones(1, 0, 4), ones(1, 2, 0), np.array(3)], expected=nothing)
    check("NonMaxSuppression", [ones(1, 2, 4), ones(1, 1, 2)], expected=nothing)
    check("RoiAlign", [ones(1, 2, 3, 3), ones(0, 4), np.arange(0)], expected=[ones(0, 2, 1, 1)])
    inputs = [ones(1, 1, 3, 3), floats([0, np.nan, 9, np.inf, 9])]
    check("MaxRoiPool", inputs, {"pooled_shape": [1, 1]}, expected=[0 * ones(1, 1, 1, 1)])


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "message"),
    [
        ("RoiAlign", [ones(1, 4), np.array([1])], {}, "is of image 1"),
        ("RoiAlign", [ones(1, 4), np.array([0, 0])], {}, "batch_indices"),
        ("RoiAlign", [floats([0, 0, 1e20, 1]), np.array([0])], {}, "samples"),
        ("RoiAlign", [floats([0, 0, np.nan, 1]), np.array([0])], {}, "samples"),
        ("MaxRoiPool", [-ones(1, 5)], {"pooled_shape": [1, 1]}, "is of image -1"),
        ("MaxRoiPool", [ones(1, 4)], {"pooled_shape": [1, 1]}, "rois must have shape"),
        ("MaxRoiPool", [ones(1, 5)], {"pooled_shape": [0, 1]}, "pooled_shape"),
    ],
)
def test_bad_regions(op, inputs, attrs, message):
    with pytest.raises(ERRORS, match=message):
        run(op, [ones(1, 1, 3, 3), *inputs], attrs)


def test_bad_suppression():
    with pytest.raises(ERRORS, match="must have shapes"):
        run("NonMaxSuppression", [ones(1, 2, 4), ones(1, 1, 3)])
    with pytest.raises(ERRORS, match="iou_threshold"):
        run("NonMaxSuppression", [ones(1, 2, 4), ones(1, 1, 2), np.array(1), floats(2)])
