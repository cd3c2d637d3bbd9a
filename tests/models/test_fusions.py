"""What the benchmark models become: a lost fusion gives right answers slowly."""

import pytest

from bench import cache, catalogue, deployed
from bench.sources import Export

EXPECTED = {
    "resnet50": {"Conv": 53, "Relu": 0, "Add": 0, "Transpose": 1},
    "mobilenetv2": {"Conv": 20, "ConvBlock": 11, "Clip": 0, "Add": 0, "Transpose": 1},
    "efficientnet_b0": {"Conv": 65, "ConvBlock": 8, "Mul": 16, "QuickGelu": 0, "Transpose": 1},
    "minilm": {"Attention": 6, "LayerNormalization": 13, "Gelu": 0, "Erf": 0, "Transpose": 0},
    "bert": {"Attention": 12, "LayerNormalization": 25, "Gelu": 0, "Erf": 0, "Transpose": 0},
    "whisper_encoder": {"Attention": 4, "Gelu": 0, "Erf": 0, "Add": 1, "Transpose": 0},
    "magika": {"Conv": 1, "Chain": 8, "Tanh": 0, "Expand": 0, "Shape": 0},
    "silero_vad": {"Conv": 12, "Linear": 4, "Cast": 0, "ConstantOfShape": 0},
    "ppocr_det": {"Conv": 59, "ConvBlock": 13, "Chain": 8, "Gelu": 0, "Transpose": 1},
    "ppocr_rec": {"Attention": 2, "LayerNormalization": 5, "BatchNormalization": 0, "Erf": 0},
    "minilm_int8": {"IntegerMatMul": 36, "Attention": 6, "DynamicQuantizeLinear": 24, "Gelu": 0},
    "resnet50_qdq": {"IntegerConv": 53, "QuantizeLinear": 2, "DequantizeLinear": 2, "Chain": 0},
    "resnet50_qdq_unsigned": {"IntegerConv": 53, "QuantizeLinear": 2, "Chain": 0},
    "resnet50_qlinear": {"IntegerConv": 53, "QuantizeLinear": 2, "DequantizeLinear": 2, "Chain": 0},
    "mobilenetv2_qdq": {"IntegerConv": 52, "QuantizeLinear": 2, "DequantizeLinear": 2, "Chain": 0},
    "minilm_float16": {"Linear": 36, "Attention": 6, "LayerNormalization": 13, "Transpose": 0},
    "resnet50_float16": {"Conv": 53, "Relu": 0, "Add": 0, "Transpose": 1},
}


def parameter(model):
    marks = [pytest.mark.full] if isinstance(model.source, Export | deployed.Converted) else []
    return pytest.param(model, id=model.name, marks=marks)


@pytest.mark.parametrize(
    "model", [parameter(model) for model in catalogue.MODELS + deployed.MODELS]
)
def test_steps(model, program_steps):
    try:
        steps = program_steps(model.fetch())
    except cache.UnavailableError as error:
        pytest.skip(str(error))
    assert {name: steps.get(name, 0) for name in EXPECTED[model.name]} == EXPECTED[model.name]
