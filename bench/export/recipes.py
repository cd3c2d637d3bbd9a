# mypy: disable-error-code="import-not-found"
"""The benchmark models that are not published as ONNX."""

import onnx
import timm
import torch
import transformers

from bench.export.classifiers import classifier, trained_or_seeded
from bench.export.recipe import Input, export, token_inputs


def resnet50(exporter: str) -> onnx.ModelProto:
    return classifier(exporter, timm.create_model("resnet50.a1_in1k", pretrained=True))


def mobilenetv2(exporter: str) -> onnx.ModelProto:
    return trained_or_seeded(exporter, "mobilenetv2_100.ra_in1k")


def efficientnet_b0(exporter: str) -> onnx.ModelProto:
    return trained_or_seeded(exporter, "efficientnet_b0.ra_in1k")


def bert(exporter: str) -> onnx.ModelProto:
    ids, mask = token_inputs()
    return export(
        exporter,
        transformers.BertModel.from_pretrained("google-bert/bert-base-uncased"),
        lambda model, ids, mask, types: model(ids, mask, types).to_tuple(),
        [ids, mask, Input("token_type_ids", torch.zeros_like(ids.example), ids.axes)],
        {"last_hidden_state": ids.axes, "pooler_output": {0: "batch"}},
    )


def whisper_encoder(exporter: str) -> onnx.ModelProto:
    return export(
        exporter,
        transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder,
        lambda model, features: model(features).last_hidden_state,
        [Input("input_features", torch.randn(2, 80, 3000), {0: "batch"})],
        {"last_hidden_state": {0: "batch"}},
    )
