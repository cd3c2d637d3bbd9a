# mypy: disable-error-code="import-not-found, misc"
"""Architectures that the benchmark's ten lack. Those defined here have seeded weights."""

import onnx
import torch
from torch import nn

from bench.export.classifiers import ANY_SIZE, trained_or_seeded
from bench.export.recipe import Input, export


def resnet18(exporter: str) -> onnx.ModelProto:
    return trained_or_seeded(exporter, "resnet18.a1_in1k")


def densenet121(exporter: str) -> onnx.ModelProto:
    return trained_or_seeded(exporter, "densenet121.tv_in1k")


def mobilenetv3(exporter: str) -> onnx.ModelProto:
    return trained_or_seeded(exporter, "mobilenetv3_large_100.ra_in1k")


def convnext(exporter: str) -> onnx.ModelProto:
    return trained_or_seeded(exporter, "convnext_tiny.fb_in1k")


def swin(exporter: str) -> onnx.ModelProto:
    return trained_or_seeded(exporter, "swin_tiny_patch4_window7_224.ms_in1k", {0: "batch"})


def unet(exporter: str) -> onnx.ModelProto:
    return export(
        exporter,
        nn.Sequential(_UNetLevel(3, 32, levels_below=3), nn.Conv2d(32, 2, 1)),
        lambda model, pixels: model(pixels),
        [Input("pixel_values", torch.randn(2, 3, 64, 64), ANY_SIZE)],
        {"logits": ANY_SIZE},
    )


def lstm(exporter: str) -> onnx.ModelProto:
    return _recurrent(exporter, nn.LSTM(80, 256, 2, batch_first=True, bidirectional=True))


def gru(exporter: str) -> onnx.ModelProto:
    return _recurrent(exporter, nn.GRU(80, 320, 3, batch_first=True))


def _recurrent(exporter: str, network: nn.Module) -> onnx.ModelProto:
    axes = {0: "batch", 1: "length"}
    return export(
        exporter,
        network,
        lambda model, frames: model(frames)[0],
        [Input("frames", torch.randn(2, 16, 80), axes)],
        {"states": axes},
    )


def _two_convolutions(inputs: int, outputs: int) -> nn.Module:
    first, second = (nn.Conv2d(each, outputs, 3, padding=1) for each in (inputs, outputs))
    return nn.Sequential(first, nn.ReLU(), second, nn.ReLU())


class _UNetLevel(nn.Module):
    def __init__(self, inputs: int, width: int, levels_below: int) -> None:
        super().__init__()
        self.down = _two_convolutions(inputs, width)
        self.up = _two_convolutions(2 * width, width)
        below = (
            _UNetLevel(width, 2 * width, levels_below - 1)
            if levels_below > 1
            else _two_convolutions(width, 2 * width)
        )
        self.below = nn.Sequential(
            nn.MaxPool2d(2), below, nn.ConvTranspose2d(2 * width, width, 2, stride=2)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skip = self.down(x)
        return self.up(torch.cat([skip, self.below(skip)], dim=1))
