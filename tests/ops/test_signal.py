"""DFT, STFT, the windows and MelWeightMatrix."""

import numpy as np
import pytest
from harness import check, normal, onnxruntime_oracle, run
from onnx import TensorProto

import ferrule

ERRORS = (ferrule.Fail, ferrule.InvalidArgument, ferrule.InvalidGraph, ferrule.RuntimeException)


def ones(*shape):
    return np.ones(shape, np.float32)


def as_complex(x):
    return x.astype(np.float64) @ np.array([1, 1j])[: x.shape[-1]]


def as_parts(z, dtype):
    return np.stack([z.real, z.imag], -1).astype(dtype)


def test_every_short_length_and_some_long_ones():
    rng = np.random.default_rng(0)
    for length in [*range(1, 131), 400, 43 * 47, 4096, 100003, 3**9]:
        x = normal(rng, 1 if length > 1000 else 9, length, 2, dtype=np.float64)
        (y,) = run("DFT", [x])
        error = np.abs(as_complex(y) - np.fft.fft(as_complex(x))).max()
        assert error < 2e-14 * length**0.5, length


@pytest.mark.parametrize("seed", range(40))
def test_dft(seed):
    rng = np.random.default_rng(seed)
    inverse, onesided = seed % 2, seed // 2 % 2
    shape = rng.choice([2, 3, 8, 15, 53], rng.integers(1, 4))
    parts = 1 + inverse if onesided else rng.integers(1, 3)
    x = normal(rng, *shape, parts, dtype=rng.choice([np.float32, np.float64]))
    axis = int(rng.integers(len(shape)))
    length = int(rng.integers(1, 70)) if rng.integers(2) else None
    z = as_complex(x).real if parts == 1 else as_complex(x)
    transform = [np.fft.fft, np.fft.ifft, np.fft.rfft, np.fft.irfft][seed % 4]
    expected = as_parts(transform(z, length, axis), x.dtype)[..., : 2 - inverse * onesided]
    attrs, axis = {"inverse": inverse, "onesided": onesided}, axis - x.ndim * int(rng.integers(2))
    inputs = [x, length and np.array(length, np.int32)]
    check("DFT", [*inputs, np.array(axis)], attrs, expected=[expected])
    check("DFT", inputs, attrs | {"axis": axis}, opset=17, expected=[expected])


@pytest.mark.parametrize("seed", range(12))
def test_stft(seed):
    rng = np.random.default_rng(seed)
    parts, length, step = 1 + seed % 2, int(rng.choice([16, 20, 59, 400])), rng.integers(1, 170)
    onesided = int(parts == 1 and seed % 4 == 0)
    x, window = normal(rng, 2, 3000, parts), normal(rng, length) if seed % 3 else None
    frames = np.lib.stride_tricks.sliding_window_view(as_complex(x), length, 1)[:, ::step]
    spectra = np.fft.fft(frames * (1 if window is None else window))
    expected = [as_parts(spectra[..., : length // 2 + 1] if onesided else spectra, np.float32)]
    operands = [np.array(step), window, np.array(length) if seed % 3 < 2 else None]
    check("STFT", [x, *operands], {"onesided": onesided}, expected=expected)
    if parts == 1:
        check("STFT", [x[..., 0], *operands], {"onesided": onesided}, expected=expected)


def test_real_signal_has_no_phase_noise_at_the_ends():
    (y,) = run("DFT", [normal(np.random.default_rng(1), 5, 20, 1)], {"onesided": 1})
    assert not y[:, [0, 10], 1].any()


def test_nan_stays_in_its_signal():
    x = ones(3, 6, 1).astype(np.float16)
    x[1, 2] = np.nan
    (y,) = run("DFT", [x])
    assert np.isnan(y[1, :, 0]).all()
    np.testing.assert_allclose(as_complex(y[[0, 2]]), [[6, 0, 0, 0, 0, 0]] * 2, atol=1e-7)


def test_empty_tensors():
    check("DFT", [ones(0, 4, 1)], expected=[ones(0, 4, 2)])
    check("DFT", [ones(2, 0, 1), np.array(3)], expected=[0 * ones(2, 3, 2)])
    check("HannWindow", [np.array(0)], expected=[ones(0)])


@pytest.mark.parametrize("op", ["HannWindow", "HammingWindow", "BlackmanWindow"])
@pytest.mark.parametrize("periodic", [0, 1])
def test_windows(op, periodic):
    check(op, [np.array(10, np.int32)], {"periodic": periodic})
    attrs = {"periodic": periodic, "output_datatype": TensorProto.DOUBLE}
    check(op, [np.array(401)], attrs, rtol=0, atol=1e-14)


@pytest.mark.parametrize(
    ("sizes", "edges"),
    [((8, 16, 8192), (0, 4096)), ((80, 400, 16000), (0, 8000)), ((40, 511, 22050), (125, 7600))],
)
def test_mel_weight_matrix(sizes, edges):
    inputs = [*map(np.int64, sizes), *map(np.float32, edges)]
    check("MelWeightMatrix", inputs, expected=onnxruntime_oracle)


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("DFT", [ones(2, 4, 3)], "size 1 .real. or 2"),
        ("DFT", [ones(2, 4, 1), np.array(0)], "dft_length must be at least 1"),
        ("DFT", [ones(2, 4, 1), np.array([2, 2])], "scalar"),
        ("DFT", [ones(2, 4, 1), None, np.array(-1)], "last axis"),
        ("DFT", [ones(2, 4, 1), None, np.array(3)], "out of range"),
        ("STFT", [ones(1, 9, 1), np.array(0), ones(4)], "frame_step must be at least 1"),
        ("STFT", [ones(1, 3, 1), np.array(1), ones(4)], "shorter than a frame"),
        ("STFT", [ones(1, 9, 1), np.array(1), ones(4), np.array(5)], "frame_length is 5"),
        ("STFT", [ones(1, 9, 1), np.array(1), ones(0)], "length must be from 1"),
        ("HannWindow", [np.array(-1)], "size must be at least 0"),
        ("MelWeightMatrix", [*np.array([4, 16, 0]), *np.float32([0, 1])], "sample_rate"),
        ("MelWeightMatrix", [*np.array([4, 16, 100]), *np.float32([0, 90])], "edges"),
    ],
)
def test_bad_input(op, inputs, message):
    with pytest.raises(ERRORS, match=message):
        run(op, inputs)
