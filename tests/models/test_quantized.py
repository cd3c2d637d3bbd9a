"""Models that onnxruntime has quantised, and then perhaps optimised, give its answers.

Once one activation rounds the other way, later layers drift apart. So the two engines must be
closer to each other than quantisation leaves onnxruntime to the original model."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.capi._pybind_state import quantize_matmul_4bits

import ferrule
from bench import cache, catalogue, engines

pytestmark = pytest.mark.full

# Seven-bit weights, since onnxruntime's sums of full bytes saturate on some CPUs.
SETTINGS = {"reduce_range": True, "per_channel": True}


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.remaining = iter([feeds])

    def get_next(self):
        return next(self.remaining, None)


def dynamic(source, target, feeds):
    quantization.quantize_dynamic(source, target, **SETTINGS)


def qdq(source, target, feeds):
    quantization.quantize_static(source, target, Calibration(feeds), **SETTINGS)


def qoperator(source, target, feeds):
    form = {"quant_format": quantization.QuantFormat.QOperator}
    form["activation_type"] = quantization.QuantType.QUInt8
    quantization.quantize_static(source, target, Calibration(feeds), **form, **SETTINGS)


def four_bits(source, target, feeds):
    model = onnx.load(source)
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type != "MatMul" or node.input[1] not in constants:
            continue
        weights = numpy_helper.to_array(constants.pop(node.input[1]))
        (depth, columns), blocks = weights.shape, len(weights) // 32
        parts = [np.zeros([columns, blocks, 16], np.uint8), np.zeros([columns, blocks], np.float32)]
        parts.append(np.zeros([columns, (blocks + 1) // 2], np.uint8))
        quantize_matmul_4bits(parts[0], weights, *parts[1:], 32, columns, depth, False)
        names = [f"{node.input[1]}_{i}" for i in range(3)]
        constants |= {n: numpy_helper.from_array(p, n) for n, p in zip(names, parts, strict=True)}
        attrs = {"K": depth, "N": columns, "block_size": 32, "domain": "com.microsoft"}
        node.CopyFrom(
            helper.make_node("MatMulNBits", [node.input[0], *names], node.output, **attrs)
        )
    model.graph.ClearField("initializer")
    model.graph.initializer.extend(constants.values())
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    onnx.save(model, target)


def answer(engine, path, feeds, threads=1):
    return engines.open_session(engine, path, engines.session_options(engine, threads))(feeds)[0]


@pytest.mark.parametrize(
    ("name", "quantize"),
    [("minilm", dynamic), ("minilm", four_bits)]
    + [("mobilenetv2", method) for method in (dynamic, qdq, qoperator)],
)
def test_agrees_with_onnxruntime(name, quantize, tmp_path):
    model = next(model for model in catalogue.MODELS if model.name == name)
    try:
        source = model.fetch()
    except cache.UnavailableError as error:
        pytest.skip(str(error))
    feeds, plain, saved = model.cases[0].feeds(), tmp_path / "plain.onnx", tmp_path / "saved.onnx"
    quantize(source, plain, feeds)
    options = engines.session_options(onnxruntime, 1)
    options.optimized_model_filepath = str(saved)
    expected = engines.open_session(onnxruntime, plain, options)(feeds)[0]
    loss = np.linalg.norm(expected - answer(onnxruntime, source, feeds))

    for path in plain, saved:
        found = answer(ferrule, path, feeds)
        assert np.linalg.norm(found - expected) < loss * (1e-3 if quantize is four_bits else 1)
        assert found.tobytes() == answer(ferrule, path, feeds, threads=2).tobytes()
