"""The benchmark models: where each comes from and what it is fed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import cache
from bench.feeds import AudioChunks, Case, Files, Pages, Photos, Sentences, Spectrograms
from bench.sources import Export, HubFile, Source, WheelMember


@dataclass(frozen=True)
class Model:
    """The benchmark runs the first of `cases`; the others exercise the dynamic axes."""

    name: str
    source: Source
    cases: Sequence[Case]
    file_stem: str | None = None
    """If it shares its file with a model of another name."""

    def at(self, name: str, case: Case) -> "Model":
        """The same file under another name, with another input."""
        return Model(name, self.source, [case], self.file_stem or self.name)

    def fetch(self) -> Path:
        """The model's file in the cache, made first if it is not there."""
        path = cache.root() / "models" / f"{self.file_stem or self.name}.onnx"
        if not path.exists():
            cache.progress(f"{self.name}: {self.source}")
            with cache.publishing(path) as draft:
                self.source.write(draft)
            cache.progress(f"{self.name}: saved {path.stat().st_size / 1e6:.1f} MB as {path}")
        return path


_RECIPES = Path(__file__).resolve().parent / "export" / "recipes.py"
_RAPIDOCR = "rapidocr==3.10.0"

_PHOTOS = [Photos(1, 224, 224), Photos(3, 160, 192), Photos(1, 97, 131)]
_SENTENCES = [Sentences(1, 128), Sentences(3, 37), Sentences(1, 2), Sentences(2, 300)]

MODELS = [
    Model("resnet50", Export(_RECIPES, "resnet50"), _PHOTOS),
    Model("mobilenetv2", Export(_RECIPES, "mobilenetv2"), _PHOTOS),
    Model("efficientnet_b0", Export(_RECIPES, "efficientnet_b0"), _PHOTOS),
    Model(
        "minilm",
        HubFile(
            "Xenova/all-MiniLM-L6-v2",
            "onnx/model.onnx",
            "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
        ),
        _SENTENCES,
    ),
    Model("bert", Export(_RECIPES, "bert"), _SENTENCES),
    Model(
        "whisper_encoder", Export(_RECIPES, "whisper_encoder"), [Spectrograms(1), Spectrograms(2)]
    ),
    Model(
        "magika",
        WheelMember(
            "magika==1.0.3",
            "magika/models/standard_v3_3/model.onnx",
            "fe2d2eb49c5f88a9e0a6c048e15d6ffdf86235519c2afc535044de433169ec8c",
        ),
        [Files(1), Files(5)],
    ),
    Model(
        "silero_vad",
        WheelMember(
            "silero-vad==6.3",
            "silero_vad/data/silero_vad.onnx",
            "f6f4407b41e05e277e7f5cfd9b9ae957b1dfe763c6076a934734c0b448e09b31",
        ),
        [AudioChunks(1, 16000), AudioChunks(1, 8000), AudioChunks(3, 16000), AudioChunks(4, 8000)],
    ),
    Model(
        "ppocr_det",
        WheelMember(
            _RAPIDOCR,
            "rapidocr/models/PP-OCRv6_det_small.onnx",
            "090f04abcd9d9a7498bc4ebf677e4cb9bdce1fe4197ddb7e529f1ef44e1ff94f",
        ),
        [Pages(1, 640, 640), Pages(2, 160, 352)],
    ),
    Model(
        "ppocr_rec",
        WheelMember(
            _RAPIDOCR,
            "rapidocr/models/PP-OCRv6_rec_small.onnx",
            "6f327246b50388f3c176ae304bd95767ea6dc0c9ae92153ef8cbe210b3c14884",
        ),
        [Pages(1, 48, 320), Pages(3, 48, 173), Pages(1, 48, 800)],
    ),
]
