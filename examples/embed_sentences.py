"""Ranks sentences by how close they are in meaning to a query, with MiniLM running on Ferrule.

    pip install huggingface_hub 'tokenizers>=1'
    python examples/embed_sentences.py "How do I bake bread?" [SENTENCE ...]

The first run downloads the model (90 MB) from the Hugging Face hub.
"""

import argparse
from collections.abc import Sequence

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Padding, Tokenizer, Truncation

import ferrule

MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256

QUERY = "What should I cook tonight?"
SENTENCES = [
    "The central bank raised interest rates again.",
    "A kitten is asleep on the windowsill.",
    "Simmer the tomatoes with garlic, then toss in the pasta.",
    "The striker scored twice in the second half.",
    "Jupiter is the largest planet in the solar system.",
    "The compiler rejected the program because of a missing semicolon.",
    "Heavy rain and strong winds are expected tomorrow.",
]


class Embedder:
    def __init__(self) -> None:
        self.session = ferrule.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
        self.tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()

    def embed(self, sentences: Sequence[str]) -> NDArray[np.float32]:
        """One unit vector for each sentence: the mean of its tokens' states, padding left out."""
        encodings = self.tokenizer.encode_batch(
            sentences, padding=Padding(), truncation=Truncation(MAX_TOKENS)
        )
        ids = np.array([each.ids for each in encodings], np.int64)
        mask = np.array([each.attention_mask for each in encodings], np.int64)
        (states,) = self.session.run(
            ["last_hidden_state"],
            {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)},
        )
        sums = (np.asarray(states) * mask[:, :, None]).sum(axis=1)
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True), np.float32)

    def rank(self, query: str, sentences: Sequence[str]) -> list[tuple[float, str]]:
        """Each sentence with its cosine similarity to the query, the closest first."""
        vectors = self.embed([query, *sentences])
        similarities = (vectors[1:] @ vectors[0]).tolist()
        return sorted(zip(similarities, sentences, strict=True), reverse=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("query", nargs="?", default=QUERY)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    args = parser.parse_args()

    ranking = Embedder().rank(args.query, args.sentences)
    print(args.query)
    for similarity, sentence in ranking:
        print(f"{similarity:7.3f}  {sentence}")


if __name__ == "__main__":
    main()
