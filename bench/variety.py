"""Other architectures, odd sizes and batches, which show whether the speed is general."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench import catalogue, further
from bench.catalogue import Model
from bench.feeds import Case, Feeds, Pages, Photos, Sentences
from bench.sources import Export


@dataclass(frozen=True)
class Frames(Case):
    """Sequences of 80 features, as a speech model gets them."""

    length: int

    def draw(self, rng: np.random.Generator) -> Feeds:
        return {"frames": rng.standard_normal((self.batch, self.length, 80), np.float32)}


def _exported(recipe: str, *cases: Case) -> Model:
    recipes = Path(__file__).resolve().parent / "export" / "variety_recipes.py"
    return Model(recipe, Export(recipes, recipe), cases)


ARCHITECTURES = [
    _exported("resnet18", Photos(1, 199, 271), Photos(2, 64, 64)),
    _exported("densenet121", Photos(1, 224, 224), Photos(2, 97, 65)),
    _exported("mobilenetv3", Photos(1, 224, 224), Photos(3, 131, 97)),
    _exported("convnext", Photos(1, 224, 224), Photos(2, 96, 160)),
    _exported("swin", Photos(1, 224, 224), Photos(2, 224, 224)),
    _exported("unet", Photos(1, 240, 304), Photos(2, 48, 32)),
    _exported("lstm", Frames(1, 200), Frames(3, 17)),
    _exported("gru", Frames(8, 75), Frames(1, 3)),
]

_KNOWN = {model.name: model for model in catalogue.MODELS + further.MODELS}

MODELS = [
    *ARCHITECTURES,
    _KNOWN["vit_dynamo"].at("vit", Photos(1, 224, 224)),
    _KNOWN["detr_torchscript"].at("detr", further.MaskedPhotos(1, 320, 416)),
    _KNOWN["t5_dynamo"].at("t5", further.Translations(1, 75, 33)),
    _KNOWN["wav2vec2_torchscript"].at("wav2vec2", further.Waveforms(1, 32000)),
    _KNOWN["piper"],
    _KNOWN["resnet50"].at("resnet50_batch8", Photos(8, 224, 224)),
    _KNOWN["mobilenetv2"].at("mobilenetv2_batch8", Photos(8, 173, 219)),
    _KNOWN["minilm"].at("minilm_batch8", Sentences(8, 37)),
    _KNOWN["bert"].at("bert_short", Sentences(1, 19)),
    _KNOWN["ppocr_rec"].at("ppocr_rec_batch8", Pages(8, 48, 173)),
]
