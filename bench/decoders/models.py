"""One small instruction-tuned decoder, in the forms in which decoders are published."""

from dataclasses import dataclass
from pathlib import Path

import onnx

from bench import cache
from bench.catalogue import Model
from bench.sources import Export, Exporter
from examples.chat import llama

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass(frozen=True)
class Fused:
    """The chat example's graph, with GroupQueryAttention."""

    precision: llama.Precision

    def __str__(self) -> str:
        return f"converting {REPOSITORY} to {self.precision}"

    def write(self, path: Path) -> None:
        try:
            onnx.save(llama.convert(REPOSITORY, self.precision), path)
        except OSError as error:
            raise cache.UnavailableError(f"could not download {REPOSITORY}: {error}") from error


def _plain(exporter: Exporter) -> Model:
    recipes = Path(__file__).resolve().parents[1] / "export" / "further_recipes.py"
    return Model(f"smollm_{exporter}", Export(recipes, "smollm", exporter), [])


MODELS = {
    "float32": Model("smollm_float32", Fused("float32"), []),
    "int4": Model("smollm_int4", Fused("int4"), []),
    "float16": Model("smollm_float16", Fused("float16"), []),
    "torchscript": _plain("torchscript"),
    "dynamo": _plain("dynamo"),
}
