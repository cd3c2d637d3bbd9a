"""Greedy decoding on a session of either engine, by the two routes that programs take."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.feeds import Feeds

_PAST, _PRESENT = "past_key_values.", "present."


class Decoder:
    """Each `run` returns the cache, and the next is fed it."""

    def __init__(self, session: Any) -> None:
        self.session, self.length = session, 0
        self.takes_positions = any(port.name == "position_ids" for port in session.get_inputs())
        self.pasts = [port for port in session.get_inputs() if port.name.startswith(_PAST)]
        self.presents = [port.name.replace(_PAST, _PRESENT) for port in self.pasts]
        self.cache: Any = self.zeros(0)

    def zeros(self, length: int) -> dict[str, NDArray[Any]]:
        return {
            port.name: np.zeros(
                (1, port.shape[1], length, port.shape[3]),
                np.float16 if port.type == "tensor(float16)" else np.float32,
            )
            for port in self.pasts
        }

    def step(self, tokens: Sequence[int]) -> int:
        """Reads some more tokens, and returns the likeliest next one."""
        positions = np.arange(self.length, self.length + len(tokens), dtype=np.int64)
        self.length += len(tokens)
        feeds = {
            "input_ids": np.array([tokens], np.int64),
            "attention_mask": np.ones((1, self.length), np.int64),
        }
        if self.takes_positions:
            feeds["position_ids"] = positions[None]
        return int(self.run(feeds)[0, -1].argmax())

    def run(self, feeds: Feeds) -> Any:
        logits, *presents = self.session.run(["logits", *self.presents], feeds | self.cache)
        self.cache = dict(zip(self.cache, presents, strict=True))
        return logits

    def generate(self, prompt: Sequence[int], count: int) -> list[int]:
        tokens = [self.step(prompt)]
        while len(tokens) < count:
            tokens.append(self.step(tokens[-1:]))
        return tokens


class BoundDecoder(Decoder):
    """Through IOBinding. With a `capacity`, which only GroupQueryAttention allows, each cache is
    one buffer of that length that is bound as both past and present."""

    def __init__(self, session: Any, ortvalue: Any, capacity: int | None) -> None:
        super().__init__(session)
        self.binding, self.shares_buffers = session.io_binding(), capacity is not None
        self.cache = {
            name: ortvalue.ortvalue_from_numpy(array)
            for name, array in self.zeros(capacity or 0).items()
        }
        self.binding.bind_output("logits")
        for (name, value), present in zip(self.cache.items(), self.presents, strict=True):
            self.binding.bind_ortvalue_input(name, value)
            if self.shares_buffers:
                self.binding.bind_ortvalue_output(present, value)

    def run(self, feeds: Feeds) -> Any:
        for name, array in feeds.items():
            self.binding.bind_cpu_input(name, array)
        for name in ["logits", *([] if self.shares_buffers else self.presents)]:
            self.binding.bind_output(name)
        self.session.run_with_iobinding(self.binding)
        logits, *presents = self.binding.get_outputs()
        if not self.shares_buffers:
            for name, value in zip(self.cache, presents, strict=True):
                self.binding.bind_ortvalue_input(name, value)
        return logits.numpy()
