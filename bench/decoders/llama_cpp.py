"""llama.cpp as a second peer: conda-forge's build, on the same weights written as GGUF.

That build does not use AVX, so it is far slower than one made for the machine.
"""

import json
import shutil
import subprocess
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 (it lets safetensors read bfloat16)
import numpy as np
import safetensors.numpy
from huggingface_hub import hf_hub_download

from bench import cache, environments
from bench.decoders.models import REPOSITORY
from bench.decoders.trial import LONG, PROMPT, SHORT, TIMED_TOKENS, Figures

NAME = "llama.cpp"
VERSION = "9222"
# Q4_0 has the same blocks and rounding as the ONNX file, with float16 scales.
TYPES = {
    "float32": gguf.GGMLQuantizationType.F32,
    "float16": gguf.GGMLQuantizationType.F16,
    "int4": gguf.GGMLQuantizationType.Q4_0,
}


def is_available() -> bool:
    return shutil.which("micromamba") is not None


def run(precision: str, threads: int) -> Figures:
    """Its cache is float16 and stays in place, and a prompt gives only its last token's logits."""
    prefix = environments.conda_package(NAME, f"{VERSION}=cpu*")
    command = [str(prefix / "bin" / "llama-bench"), "-m", str(_fetch(precision)), "-o", "json"]
    command += ["-t", str(threads), "-r", "1"]

    def rate(prompt: int, tokens: int, depth: int) -> float:
        work = ["-p", str(prompt), "-n", str(tokens), "-d", str(depth)]
        (result,) = json.loads(subprocess.check_output(command + work, stderr=subprocess.DEVNULL))
        return float(result["avg_ts"])

    return {
        "short": rate(0, TIMED_TOKENS, SHORT),
        "bound": rate(0, TIMED_TOKENS, LONG),
        "prompt": rate(PROMPT, 0, 0),
    }


def _fetch(precision: str) -> Path:
    path = cache.root() / "models" / f"smollm_{precision}.gguf"
    if not path.exists():
        with cache.publishing(path) as draft:
            _write(draft, TYPES[precision])
    return path


def _write(path: Path, kind: gguf.GGMLQuantizationType) -> None:
    """Enough to be timed: it has no tokenizer, and the heads keep the checkpoint's order."""
    config = json.loads(Path(hf_hub_download(REPOSITORY, "config.json")).read_text())
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")
    weights = safetensors.numpy.load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, array in weights.items():
        own_kind = kind if array.ndim == 2 else gguf.GGMLQuantizationType.F32
        data = gguf.quants.quantize(array.astype(np.float32), own_kind)
        writer.add_tensor(str(names.get_name(name, (".weight",))), data, raw_dtype=own_kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
