"""The sentence-embedding example ranks by meaning."""

import numpy as np
import pytest

from examples.embed_sentences import QUERY, SENTENCES, Embedder


@pytest.fixture(scope="module")
def embedder() -> Embedder:
    try:
        return Embedder()
    except OSError as error:
        pytest.skip(f"could not download MiniLM: {error}")


@pytest.mark.parametrize(
    ("query", "word_in_best"),
    [
        (QUERY, "pasta"),
        ("Borrowing money is getting more expensive.", "bank"),
        ("My cat naps all day.", "kitten"),
        ("Who won the football match?", "striker"),
        ("Facts about astronomy", "Jupiter"),
        ("My code has a syntax error.", "compiler"),
        ("Will I need an umbrella?", "rain"),
    ],
)
def test_finds_the_sentence_on_the_same_subject(
    embedder: Embedder, query: str, word_in_best: str
) -> None:
    (_, best), *_ = embedder.rank(query, SENTENCES)
    assert word_in_best in best


def test_padding_does_not_change_an_embedding(embedder: Embedder) -> None:
    (alone,) = embedder.embed([QUERY])
    padded, _ = embedder.embed([QUERY, " ".join(SENTENCES)])
    np.testing.assert_allclose(padded, alone, atol=1e-5)
