# mypy: disable-error-code="import-not-found"
"""The benchmark models that are not published as ONNX."""

import onnx
import timm
import torch
import transformers
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

from bench import signals
from bench.export.recipe import Input, export, token_inputs

CALIBRATION_IMAGES = 32


def resnet50(exporter: str) -> onnx.ModelProto:
    return _classifier(exporter, timm.create_model("resnet50.a1_in1k", pretrained=True))


def mobilenetv2(exporter: str) -> onnx.ModelProto:
    return _trained_or_seeded(exporter, "mobilenetv2_100.ra_in1k")


def efficientnet_b0(exporter: str) -> onnx.ModelProto:
    return _trained_or_seeded(exporter, "efficientnet_b0.ra_in1k")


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


def _classifier(exporter: str, network: torch.nn.Module) -> onnx.ModelProto:
    axes = {0: "batch", 2: "height", 3: "width"}
    return export(
        exporter,
        network,
        lambda model, pixels: model(pixels),
        [Input("pixel_values", torch.randn(2, 3, 224, 224), axes)],
        {"logits": {0: "batch"}},
    )


def _trained_or_seeded(exporter: str, name: str) -> onnx.ModelProto:
    """Exports a timm classifier, and records in its metadata which weights it has."""
    try:
        network, weights = timm.create_model(name, pretrained=True), "trained"
    except (HfHubHTTPError, LocalEntryNotFoundError):
        network, weights = _calibrate(timm.create_model(name, pretrained=False)), "seeded"
    model = _classifier(exporter, network)
    model.metadata_props.add(key="weights", value=weights)
    return model


def _calibrate(network: torch.nn.Module) -> torch.nn.Module:
    """Fits BatchNorm to sample images: without it, an untrained network ignores its input."""
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            # A random network is chaotic when half of its units are off: rounding errors grow
            # with depth as they do not in a trained one. A positive bias keeps most units on.
            layer.bias.uniform_(0.5, 1.5)
    images = signals.photos(signals.generator(), CALIBRATION_IMAGES, 224, 224)
    network.train()(torch.from_numpy(images))
    return network.eval()
