# mypy: disable-error-code="import-not-found"
"""Exports timm's image classifiers."""

import onnx
import timm
import torch
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

from bench import signals
from bench.export.recipe import Axes, Input, export

CALIBRATION_IMAGES = 32
ANY_SIZE = {0: "batch", 2: "height", 3: "width"}


def classifier(exporter: str, network: torch.nn.Module, axes: Axes = ANY_SIZE) -> onnx.ModelProto:
    return export(
        exporter,
        network,
        lambda model, pixels: model(pixels),
        [Input("pixel_values", torch.randn(2, 3, 224, 224), axes)],
        {"logits": {0: "batch"}},
    )


def trained_or_seeded(exporter: str, name: str, axes: Axes = ANY_SIZE) -> onnx.ModelProto:
    """Exports a timm classifier, and records in its metadata which weights it has."""
    try:
        network, weights = timm.create_model(name, pretrained=True), "trained"
    except (HfHubHTTPError, LocalEntryNotFoundError):
        network, weights = _calibrate(timm.create_model(name, pretrained=False)), "seeded"
    model = classifier(exporter, network, axes)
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
