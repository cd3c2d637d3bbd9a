"""Resize and Upsample."""

import ml_dtypes
import numpy as np
import pytest
from harness import check, normal, onnxruntime_oracle, run

import ferrule

ERRORS = (ferrule.Fail, ferrule.InvalidArgument, ferrule.InvalidGraph, ferrule.RuntimeException)
TRANSFORMS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_crop_and_resize",
]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def floats(*values):
    return np.array(values, np.float32)


def ints(*values):
    return np.array(values, np.int64)


@pytest.mark.parametrize("seed", range(120))
def test_any_axes_match_the_reference(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(4, 12, rng.integers(1, 5))
    x = normal(rng, *shape, dtype=rng.choice([np.float32, np.float32, np.float64]))
    mode, transform = ["nearest", "linear", "cubic"][seed % 3], str(rng.choice(TRANSFORMS))
    attrs = {"mode": mode, "coordinate_transformation_mode": transform, "extrapolation_value": 9.0}
    if mode == "nearest":
        x = x[tuple(slice(n // 2 * 2) for n in shape)].copy()
        attrs["nearest_mode"] = str(rng.choice(ROUNDINGS))
    else:
        attrs |= {"antialias": int(rng.integers(2)), "exclude_outside": int(rng.integers(2))}
        attrs["cubic_coeff_a"] = float(rng.choice([-0.5, -0.75]))
    # Even sizes and powers of two keep the reference's rounding errors away from ties.
    choices = [0.5, 1, 1, 2, 4] if mode == "nearest" else [0.55, 0.75, 1, 1, 1.35, 2, 3]
    scales = rng.choice(choices, x.ndim).astype(np.float32)
    roi = None
    if transform == "tf_crop_and_resize":
        roi = np.repeat(floats(-0.13, 0.93), x.ndim) + normal(rng, 2 * x.ndim) / 8
    inputs = [x, roi, scales]
    if mode != "nearest" and rng.integers(2):
        inputs = [x, roi, None, (shape * scales).astype(np.int64)]
    check("Resize", inputs, attrs, atol=1e-5)


@pytest.mark.parametrize("policy", ["stretch", "not_larger", "not_smaller"])
@pytest.mark.parametrize("axes", [[2, 1], [0, 2]])
def test_axes_and_aspect_ratio(axes, policy):
    x = normal(np.random.default_rng(0), 5, 7, 9)
    attrs = {"mode": "linear", "axes": axes, "keep_aspect_ratio_policy": policy}
    expected = run("Resize", [x, None, None, ints(11, 4)], attrs)
    check("Resize", [x, None, None, ints(11, 4)], attrs, atol=1e-5)
    attrs["axes"] = [axis - 3 for axis in axes]
    check("Resize", [x, None, None, ints(11, 4)], attrs, expected=expected)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("scale", [0.5, 2, 3])
def test_large_images_agree_in_both_layouts(mode, scale):
    x = normal(np.random.default_rng(1), 2, 19, 24, 36)
    inputs = [x, None, floats(1, 1, scale, scale)]
    check("Resize", inputs, {"mode": mode}, expected=onnxruntime_oracle, atol=1e-4)
    expected = run("Resize", inputs, {"mode": mode})[0].transpose(0, 2, 3, 1)
    inputs = [x.transpose(0, 2, 3, 1).copy(), None, floats(1, scale, scale, 1)]
    check("Resize", inputs, {"mode": mode}, expected=[expected], atol=1e-5)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_old_opsets(mode):
    x = normal(np.random.default_rng(2), 1, 2, 5, 10)
    scales, options = floats(1, 1, 2, 1.5), {"expected": onnxruntime_oracle, "atol": 1e-5}
    check("Upsample", [x], {"mode": mode, "scales": scales.tolist()}, opset=7, **options)
    check("Upsample", [x, scales], {"mode": mode}, opset=9, **options)
    check("Resize", [x, floats(1, 1, 0.6, 0.7)], {"mode": mode}, opset=10, **options)
    check("Resize", [x, floats(), floats(), ints(1, 2, 7, 4)], {"mode": mode}, opset=11, **options)
    attrs = {"mode": mode, "coordinate_transformation_mode": "align_corners"}
    check("Resize", [x, None, floats(1, 1, 0.5, 1.25)], attrs, opset=18, **options)
    expected = run("Upsample", [x, scales], {"mode": mode}, opset=9)
    attrs = {"mode": mode.replace("linear", "bilinear"), "height_scale": 2.0, "width_scale": 1.5}
    check("Upsample", [x], attrs, opset=1, expected=expected)


def test_nearest_lands_exactly_on_whole_coordinates():
    attrs = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    for length, size in [(14, 46), (26, 22), (39, 33), (21, 87)]:
        (y,) = run("Resize", [np.arange(length), None, None, ints(size)], attrs)
        assert y.tolist() == [i * length // size for i in range(size)]


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float16, np.int64, np.complex64, object])
def test_nearest_moves_any_type(dtype):
    x = np.arange(12).reshape(2, 2, 3)
    x = x.astype(str).astype(object) if dtype is object else x.astype(dtype)
    check("Resize", [x, None, floats(2, 3, 1)], expected=[x.repeat(2, 0).repeat(3, 1)])


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32, np.float16, ml_dtypes.bfloat16])
def test_narrow_types_round_and_saturate(dtype):
    x = np.array([[0, 127, 127, 0, 3], [127, 0, 0, 127, 90]]).astype(dtype)
    rtol = 1e-2 if dtype is ml_dtypes.bfloat16 else 1e-3
    check("Resize", [x, None, floats(2, 2)], {"mode": "cubic"}, rtol=rtol)


def test_empty_tensors():
    for shape, scales, result in [((0, 3), (2, 2), (0, 6)), ((2, 3), (0.25, 1), (0, 3))]:
        inputs = [np.ones(shape, np.float32), None, floats(*scales)]
        check("Resize", inputs, {"mode": "linear"}, expected=[np.ones(result, np.float32)])


def test_nan_stays_near_its_source():
    x = floats(1, np.nan, 1, 1, 1)
    (y,) = run("Resize", [x, None, floats(2)], {"mode": "linear"})
    assert np.flatnonzero(np.isnan(y)).tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("mode", ["nearest", "cubic"])
def test_region_that_is_not_finite_is_outside(mode):
    attrs = {"mode": mode, "coordinate_transformation_mode": "tf_crop_and_resize"}
    inputs = [floats(1, 2, 3), floats(np.nan, np.inf), None, ints(2)]
    check("Resize", inputs, attrs | {"extrapolation_value": 7.0}, expected=[floats(7, 7)])


@pytest.mark.parametrize(
    ("operands", "attrs", "message"),
    [
        ([floats(1, 2), ints(2, 2)], {}, "both are"),
        ([floats()], {}, "neither is"),
        ([floats(2)], {}, "scales must have 2 elements"),
        ([floats(1, -1)], {}, "positive"),
        ([floats(1, np.nan)], {}, "positive"),
        ([floats(1e30, 1e30)], {}, "overflows"),
        ([None, ints(2, -1)], {}, "cannot be resized to -1"),
        ([floats(2, 2)], {"axes": [1, -1]}, "twice"),
        ([floats(2, 2)], {"mode": "area"}, "area"),
    ],
)
def test_bad_input(operands, attrs, message):
    with pytest.raises(ERRORS, match=message):
        run("Resize", [np.ones((2, 3), np.float32), None, *operands], attrs)
