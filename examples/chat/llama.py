"""Turns a Llama checkpoint on the Hugging Face hub into an ONNX decoder, without PyTorch.

The graph has the form in which ONNX Runtime's decoders are published: GroupQueryAttention with its
rotary embedding, fused RMS norms, and for "int4", MatMulNBits in blocks of 32.
"""

import json
from pathlib import Path
from typing import Any, Literal

import ml_dtypes  # noqa: F401 (it lets safetensors read bfloat16)
import numpy as np
import onnx
import safetensors.numpy
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Precision = Literal["float32", "float16", "int4"]

_MICROSOFT = "com.microsoft"
_BLOCK_SIZE = 32
_INT8_ACCURACY = 4


def convert(repository: str, precision: Precision) -> onnx.ModelProto:
    config = json.loads(Path(hf_hub_download(repository, "config.json")).read_text())
    if config["model_type"] != "llama" or config.get("rope_scaling"):
        raise ValueError(f"{repository} is not a Llama model with plain rotary embedding")
    weights = safetensors.numpy.load_file(hf_hub_download(repository, "model.safetensors"))
    return build(config, weights, precision)


def build(
    config: dict[str, Any], weights: dict[str, NDArray[Any]], precision: Precision
) -> onnx.ModelProto:
    return _Decoder(config, weights, precision).model()


def quantize(matrix: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Rows in blocks of 4-bit numbers around 8, two to a byte, and each block's scale."""
    blocks = matrix.astype(np.float32).reshape(len(matrix), -1, _BLOCK_SIZE)
    extremes = np.take_along_axis(blocks, np.abs(blocks).argmax(-1, keepdims=True), -1)
    scales = extremes / np.float32(-8)
    codes = (np.rint(blocks / np.where(scales, scales, 1)) + 8).clip(0, 15).astype(np.uint8)
    return codes[..., ::2] | codes[..., 1::2] << 4, scales[..., 0]


class _Decoder:
    def __init__(
        self, config: dict[str, Any], weights: dict[str, NDArray[Any]], precision: Precision
    ) -> None:
        self.config, self.weights, self.precision = config, weights, precision
        self.dtype = np.dtype("float16" if precision == "float16" else "float32")
        self.head_size = config.get("head_dim") or (
            config["hidden_size"] // config["num_attention_heads"]
        )
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def model(self) -> onnx.ModelProto:
        table = self.weights["model.embed_tokens.weight"]
        x = self.node("Gather", [self.floats("embedding", table), "input_ids"], "embedded")
        shared = self.lengths() + self.rotation()
        update, caches = None, []
        for index in range(self.config["num_hidden_layers"]):
            layer = f"model.layers.{index}"
            caches += [f"{index}.key", f"{index}.value"]
            normed, x = self.norm(f"{layer}.input_layernorm", x, update)
            update = self.attention(f"{layer}.self_attn", normed, caches[-2:], shared)
            normed, x = self.norm(f"{layer}.post_attention_layernorm", x, update)
            update = self.feed_forward(f"{layer}.mlp", normed)
        self.weights = {"lm_head.weight": table, **self.weights}
        self.linear("lm_head", self.norm("model.norm", x, update)[0])
        self.nodes[-1].output[0] = "logits"
        return self.finish(caches, len(table))

    def finish(self, caches: list[str], vocabulary: int) -> onnx.ModelProto:
        floats, describe = (
            helper.np_dtype_to_tensor_dtype(self.dtype),
            helper.make_tensor_value_info,
        )

        def cache_ports(prefix: str, length: str) -> list[onnx.ValueInfoProto]:
            shape = ["batch", self.config["num_key_value_heads"], length, self.head_size]
            return [describe(f"{prefix}.{cache}", floats, shape) for cache in caches]

        inputs = [
            describe("input_ids", onnx.TensorProto.INT64, ["batch", "length"]),
            describe("attention_mask", onnx.TensorProto.INT64, ["batch", "total_length"]),
            *cache_ports("past_key_values", "past_length"),
        ]
        outputs = [describe("logits", floats, ["batch", "length", vocabulary])]
        outputs += cache_ports("present", "present_length")
        graph = helper.make_graph(self.nodes, "decoder", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(_MICROSOFT, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def node(self, operator: str, inputs: list[str], *outputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, outputs, outputs[0], **attributes))
        return outputs[0]

    def constant(self, name: str, array: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def floats(self, name: str, array: NDArray[Any]) -> str:
        return self.constant(name, array.astype(self.dtype))

    def lengths(self) -> list[str]:
        """Each sequence's last position, and the greatest length."""
        one, int32 = self.constant("one", np.array([1], np.int64)), onnx.TensorProto.INT32
        counts = self.node("ReduceSum", ["attention_mask", one], "counts", keepdims=0)
        last = self.node("Sub", [counts, one], "last")
        width = self.node("Shape", ["attention_mask"], "width", start=1)
        total = self.node("Squeeze", [width], "total")
        return [self.node("Cast", [each], f"{each}32", to=int32) for each in (last, total)]

    def rotation(self) -> list[str]:
        exponents = np.arange(0, self.head_size, 2) / self.head_size
        positions = np.arange(self.config["max_position_embeddings"])
        angles = np.outer(positions, self.config["rope_theta"] ** -exponents)
        return [self.floats("cosines", np.cos(angles)), self.floats("sines", np.sin(angles))]

    def norm(self, name: str, x: str, update: str | None) -> tuple[str, str]:
        """The normalised sum of `x` and any `update`, and that sum."""
        scale = self.floats(f"{name}.weight", self.weights[f"{name}.weight"])
        epsilon = self.config["rms_norm_eps"]
        if update is None:
            return self.node("SimplifiedLayerNormalization", [x, scale], name, epsilon=epsilon), x
        operator, outputs = "SkipSimplifiedLayerNormalization", (name, "", "", f"{name}.sum")
        self.node(operator, [x, update, scale], *outputs, epsilon=epsilon, domain=_MICROSOFT)
        return name, outputs[-1]

    def linear(self, name: str, x: str) -> str:
        matrix = self.weights[f"{name}.weight"]
        if self.precision != "int4":
            return self.node("MatMul", [x, self.floats(f"{name}.weight", matrix.T)], name)
        codes, scales = quantize(matrix)
        inputs = [x, self.constant(f"{name}.codes", codes), self.floats(f"{name}.scales", scales)]
        shape = {"N": matrix.shape[0], "K": matrix.shape[1], "block_size": _BLOCK_SIZE, "bits": 4}
        return self.node(
            "MatMulNBits", inputs, name, domain=_MICROSOFT, accuracy_level=_INT8_ACCURACY, **shape
        )

    def attention(self, name: str, x: str, caches: list[str], shared: list[str]) -> str:
        inputs = [self.linear(f"{name}.{part}_proj", x) for part in "qkv"]
        attended = self.node(
            "GroupQueryAttention",
            [*inputs, *(f"past_key_values.{cache}" for cache in caches), *shared],
            name,
            *(f"present.{cache}" for cache in caches),
            domain=_MICROSOFT,
            num_heads=self.config["num_attention_heads"],
            kv_num_heads=self.config["num_key_value_heads"],
            do_rotary=1,
        )
        return self.linear(f"{name}.o_proj", attended)

    def feed_forward(self, name: str, x: str) -> str:
        gate = self.linear(f"{name}.gate_proj", x)
        sigmoid = self.node("Sigmoid", [gate], f"{name}.sigmoid")
        swish = self.node("Mul", [gate, sigmoid], f"{name}.swish")
        gated = self.node("Mul", [swish, self.linear(f"{name}.up_proj", x)], f"{name}.gated")
        return self.linear(f"{name}.down_proj", gated)
