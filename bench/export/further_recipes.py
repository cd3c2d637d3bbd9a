# mypy: disable-error-code="import-not-found"
"""Exports of the models that widen operator coverage. Runs in the export environment."""

import hashlib
from typing import Any

import onnx
import torch
import transformers
from onnx import helper, numpy_helper

from bench.export.recipe import Input, export, token_inputs

BATCH = {0: "batch"}


def vit(exporter: str) -> onnx.ModelProto:
    return export(
        exporter,
        transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224"),
        lambda model, pixels: model(pixels).logits,
        [Input("pixel_values", torch.randn(2, 3, 224, 224), BATCH)],
        {"logits": BATCH},
    )


def detr(exporter: str) -> onnx.ModelProto:
    def call(model: Any, pixels: torch.Tensor, mask: torch.Tensor) -> Any:
        result = model(pixel_values=pixels, pixel_mask=mask)
        return result.logits, result.pred_boxes

    mask = torch.ones(2, 256, 320, dtype=torch.int64)
    mask[1, :, 200:] = 0
    return export(
        exporter,
        transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50"),
        call,
        [
            Input("pixel_values", torch.randn(2, 3, 256, 320), {**BATCH, 2: "height", 3: "width"}),
            Input("pixel_mask", mask, {**BATCH, 1: "height", 2: "width"}),
        ],
        {"logits": BATCH, "pred_boxes": BATCH},
    )


def t5(exporter: str) -> onnx.ModelProto:
    """The encoder and the decoder in one graph."""
    target_axes = {**BATCH, 1: "target_length"}
    return export(
        exporter,
        transformers.T5ForConditionalGeneration.from_pretrained("google-t5/t5-small"),
        lambda model, ids, mask, target: model(ids, mask, target, use_cache=False).logits,
        [*token_inputs(), Input("decoder_input_ids", torch.randint(1000, (2, 5)), target_axes)],
        {"logits": target_axes},
    )


def wav2vec2(exporter: str) -> onnx.ModelProto:
    return export(
        exporter,
        transformers.Wav2Vec2ForCTC.from_pretrained("facebook/wav2vec2-base-960h"),
        lambda model, waves: model(waves).logits,
        [Input("input_values", torch.randn(2, 8000), {**BATCH, 1: "samples"})],
        {"logits": {**BATCH, 1: "frames"}},
    )


def gpt2_merged(exporter: str) -> onnx.ModelProto:
    """DistilGPT2 in Optimum's layout: an If chooses between the first step and a cached one."""
    model = transformers.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2")
    return _merge_decoders(
        first=_decoder_step(exporter, model, past_length=0),
        cached=_decoder_step(exporter, model, past_length=5),
    )


def smollm(exporter: str) -> onnx.ModelProto:
    """SmolLM2 in standard operators. Its first step takes an empty cache."""
    model = transformers.AutoModelForCausalLM.from_pretrained(
        "HuggingFaceTB/SmolLM2-135M-Instruct", dtype=torch.float32
    )
    return _decoder_step(exporter, model, past_length=5)


def _decoder_step(exporter: str, network: Any, past_length: int) -> onnx.ModelProto:
    def call(model: Any, ids: Any, mask: Any, positions: Any, *past: Any) -> Any:
        cache = transformers.DynamicCache()
        for layer, (key, value) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(key, value, layer)
        result = model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache)
        return result.logits, *(t for layer in cache.layers for t in (layer.keys, layer.values))

    config, length = network.config, 3
    layers, heads = range(config.num_hidden_layers), config.num_attention_heads
    entries = [f"{layer}.{kind}" for layer in layers for kind in ("key", "value")]
    cached_heads = getattr(config, "num_key_value_heads", heads)
    past_shape = (2, cached_heads, past_length, config.hidden_size // heads)
    step_axes = {**BATCH, 1: "length"}
    mask = torch.ones(2, past_length + length, dtype=torch.int64)
    mask[1, -1] = 0
    inputs = [
        Input("input_ids", torch.randint(1000, (2, length)), step_axes),
        Input("attention_mask", mask, {**BATCH, 1: "total_length"}),
        Input("position_ids", (past_length + torch.arange(length)).repeat(2, 1), step_axes),
    ]
    if past_length:
        past_axes = {**BATCH, 2: "past_length"}
        inputs += [
            Input(f"past_key_values.{entry}", torch.randn(past_shape), past_axes)
            for entry in entries
        ]
    presents = {f"present.{entry}": {**BATCH, 2: "total_length"} for entry in entries}
    return export(exporter, network, call, inputs, {"logits": step_axes, **presents})


def _merge_decoders(first: onnx.ModelProto, cached: onnx.ModelProto) -> onnx.ModelProto:
    weights: dict[bytes, onnx.TensorProto] = {}
    choice = helper.make_node(
        "If",
        ["use_cache_branch"],
        [output.name for output in cached.graph.output],
        then_branch=_as_branch(cached.graph, "cached", weights),
        else_branch=_as_branch(first.graph, "first", weights),
    )
    flag = helper.make_tensor_value_info("use_cache_branch", onnx.TensorProto.BOOL, [1])
    graph = helper.make_graph(
        [choice], "merged", [*cached.graph.input, flag], cached.graph.output, [*weights.values()]
    )
    return helper.make_model(graph, opset_imports=cached.opset_import, ir_version=cached.ir_version)


def _as_branch(
    graph: onnx.GraphProto, label: str, weights: dict[bytes, onnx.TensorProto]
) -> onnx.GraphProto:
    """Rewrites `graph` to read inputs and weights from the outer scope.

    Its weights move to `weights`, keyed by content, so that both branches share one copy.
    """
    outer: dict[str, str] = {"": "", **{value.name: value.name for value in graph.input}}
    for tensor in graph.initializer:
        array = numpy_helper.to_array(tensor)
        key = hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes()).digest()
        if key not in weights:
            weights[key] = numpy_helper.from_array(array, f"{label}/{tensor.name}")
        outer[tensor.name] = weights[key].name

    def rename(name: str) -> str:
        return outer.get(name, f"{label}/{name}")

    branch = helper.make_graph(graph.node, label, [], graph.output)
    for node in branch.node:
        node.name = f"{label}/{node.name}"
        node.input[:] = map(rename, node.input)
        node.output[:] = map(rename, node.output)
    for output in branch.output:
        output.name = rename(output.name)
    return branch
