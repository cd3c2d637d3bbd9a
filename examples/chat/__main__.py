"""Chats with a small instruction-tuned model on Ferrule, printing each token as it comes.

    pip install huggingface_hub onnx safetensors 'tokenizers>=1'
    python -m examples.chat ["What is the capital of France?"]

Without a question, it reads them from the terminal. The first run downloads the model (270 MB).
"""

import argparse
import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import get_args

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import ferrule
from examples.chat import llama

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CAPACITY = 4096
MOST_REPLY_TOKENS = 300
START, END = "<|im_start|>", "<|im_end|>"


class Chat:
    """Each cache is one buffer, bound as both past and present, so it grows where it lies."""

    def __init__(self, precision: llama.Precision) -> None:
        self.tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
        self.session = ferrule.InferenceSession(llama.convert(MODEL, precision).SerializeToString())
        self.binding, self.length = self.session.io_binding(), 0
        self.binding.bind_output("logits")
        dtype = np.float16 if precision == "float16" else np.float32
        for past, present in zip(
            self.session.get_inputs()[2:], self.session.get_outputs()[1:], strict=True
        ):
            heads, size = (int(past.shape[axis] or 0) for axis in (1, 3))
            cache = ferrule.OrtValue.ortvalue_from_numpy(
                np.zeros((1, heads, CAPACITY, size), dtype)
            )
            self.binding.bind_ortvalue_input(past.name, cache)
            self.binding.bind_ortvalue_output(present.name, cache)
        self.unread = self.encode(f"{START}system\nYou are a helpful assistant.")

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text).ids)

    def read(self, tokens: Sequence[int]) -> int:
        """Returns the likeliest next token."""
        self.length += len(tokens)
        self.binding.bind_cpu_input("input_ids", np.array([tokens], np.int64))
        self.binding.bind_cpu_input("attention_mask", np.ones((1, self.length), np.int64))
        self.session.run_with_iobinding(self.binding)
        return int(self.binding.get_outputs()[0].numpy()[0, -1].argmax())

    def answer(self, question: str) -> Iterator[str]:
        """Yields the reply in pieces."""
        turn = self.unread + self.encode(f"{END}\n{START}user\n{question}{END}\n{START}assistant\n")
        if self.length + len(turn) + MOST_REPLY_TOKENS > CAPACITY:
            raise OverflowError(f"the conversation has outgrown its {CAPACITY} tokens")
        self.unread, shown = turn, 0
        reply: list[int] = []
        while len(reply) < MOST_REPLY_TOKENS:
            token, self.unread = self.read(self.unread), []
            if token == self.tokenizer.token_to_id(END):
                break
            self.unread.append(token)
            reply.append(token)
            # A character may take several tokens.
            text = self.tokenizer.decode(reply).rstrip("\N{REPLACEMENT CHARACTER}")
            yield text[shown:]
            shown = len(text)


def questions() -> Iterator[str]:
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        while True:
            yield input("> ")


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m examples.chat",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("question", nargs="?")
    parser.add_argument("--precision", choices=get_args(llama.Precision), default="float16")
    args = parser.parse_args()

    chat = Chat(args.precision)
    for question in [args.question] if args.question else questions():
        for piece in chat.answer(question):
            print("".join(c for c in piece if c.isprintable() or c in "\n\t"), end="", flush=True)
        print()


if __name__ == "__main__":
    try:
        main()
    except OverflowError as error:
        sys.exit(f"chat: {error}")
