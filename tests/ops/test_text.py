"""The text operators. onnxruntime, which uses RE2, is the judge of regular expressions."""

import numpy as np
import pytest
from harness import check, node_model, onnxruntime_oracle, run, session

import ferrule

MICROSOFT = {"domain": "com.microsoft", "opset": 1}
ALPHABET = list("aaabbbAB01_ -.:{]\n\t\v\réÉλ語😀")
ESCAPES = r"\w \W \d \D \s \S \v \. \- \x61 \x{3bb} \141 \012 \pL \p{Lu} \PL \p{Greek} \Qa.\E"
CLASSES = r"[ab] [^a] [a-z] [\w-.] [\s0] [^\S\n] [[:alpha:]] [:a:] []a] [a-] [à-ÿ] [\v]"
ATOMS = [*"aabb0 .é語]", "{,2}", *ESCAPES.split(), *CLASSES.split()]
NOT_RE2 = r"(a)\1 (?=a)a (?<!a)b a++ a{2}{3} (?R) (*ACCEPT) (?x)a \K ( [a a{1001} [z-a] * a\ "
REPEATS = ["", "", "", "*", "+", "?", "+?", "*?", "{2}", "{1,}", "{2,}?", "{0,2}"]


def strings(*items):
    return np.array(items, object)


def draw_texts(rng, shape, longest=8, alphabet=ALPHABET):
    texts = np.empty(shape, object)
    for index in np.ndindex(texts.shape):
        texts[index] = "".join(rng.choice(alphabet, rng.integers(longest + 1)))
    return texts


def draw_pattern(rng, depth=2):
    def item():
        chance = rng.random()
        if chance < 0.08:
            return rng.choice(["^", "$", r"\b", r"\A", r"\z"])
        if depth and chance < 0.35:
            opening = rng.choice(["(", "(?:", "(?i:", "(?s:", "(?m:"])
            return f"{opening}{draw_pattern(rng, depth - 1)}){rng.choice(REPEATS)}"
        return rng.choice(ATOMS) + rng.choice(REPEATS)

    sequences = (range(rng.integers(1, 3)) for _ in range(rng.integers(1, 3)))
    return "|".join("".join(item() for _ in sequence) for sequence in sequences)


def assert_as_in_onnxruntime(op, x, attrs, **options):
    model, feeds = node_model(op, [x], attrs, **options)
    (actual,), (expected,) = session(model).run(None, feeds), onnxruntime_oracle(model, feeds)
    assert actual.tolist() == expected.tolist(), attrs


def tokenizer(**attrs):
    return {"mark": 0, "mincharnum": 1, "pad_value": "#"} | attrs


@pytest.mark.parametrize("seed", range(10))
def test_full_match_of_drawn_patterns(seed):
    rng = np.random.default_rng(seed)
    x = draw_texts(rng, (2, 150), longest=4)
    for _ in range(20):
        assert_as_in_onnxruntime("RegexFullMatch", x, {"pattern": draw_pattern(rng)})


@pytest.mark.parametrize("atom", ATOMS)
def test_each_atom_on_each_character(atom):
    x = strings(*ALPHABET, "a.", "{,2}", "")
    assert_as_in_onnxruntime("RegexFullMatch", x, {"pattern": atom})
    attrs = tokenizer(tokenexp=atom + "+")
    assert_as_in_onnxruntime("Tokenizer", strings("".join(x)), attrs, **MICROSOFT)


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        ("a|ab", "ab", True),
        ("a$\n", "a\n", False),
        ("a\0b", "a\0b", True),
        ("", "", True),
        (r"(?i)(a)\p{Lu}(?-i:\P{Lu})", "Aéé", True),
        (r"((?i)a)\p{Lu}", "Aé", False),
        ("(a+)+b|a*", "a" * 20_000, True),
        ("(a|aa)+", "a" * 20_000 + "b", False),
        (r".*\w+.*\w{2,}@", "a" * 20_000 + "@.", False),
        ("(?:ab)*", "ab" * 100_000, True),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_full_match_of_awkward_patterns(pattern, text, expected):
    assert run("RegexFullMatch", [strings(text)], {"pattern": pattern})[0].tolist() == [expected]


@pytest.mark.parametrize("pattern", NOT_RE2.split())
def test_patterns_that_re2_refuses(pattern):
    with pytest.raises(ferrule.Fail, match="cannot use the pattern"):
        run("RegexFullMatch", [strings("a")], {"pattern": pattern})


@pytest.mark.parametrize("seed", range(10))
def test_tokenizer_with_drawn_patterns(seed):
    rng = np.random.default_rng(seed)
    x = draw_texts(rng, (2, 6) if seed % 2 else (9,), longest=16)
    for _ in range(12):
        attrs = tokenizer(mark=int(rng.integers(2)), mincharnum=int(rng.integers(1, 3)))
        # Both end in a character: onnxruntime reads past the text after an empty match there.
        patterns = [f"(?:{draw_pattern(rng, 1)}){rng.choice(ATOMS)}" for _ in range(2)]
        assert_as_in_onnxruntime("Tokenizer", x, attrs | {"tokenexp": patterns[0]}, **MICROSOFT)
        assert_as_in_onnxruntime("Tokenizer", x, attrs | {"separators": patterns}, **MICROSOFT)


@pytest.mark.parametrize("mark", [0, 1])
@pytest.mark.parametrize(
    "attrs",
    [
        {"tokenexp": "."},
        {"separators": [""]},
        {"tokenexp": "a|ab|abb"},
        {"tokenexp": "[a-zA-Z0-9_]+", "mincharnum": 2},
        {"tokenexp": "nowhere"},
        {"separators": [" ", r"\.", "é", "b+"]},
    ],
)
def test_tokenizer(attrs, mark):
    x = strings("abb ab.a", "", "née à  Zürich 語", " ")
    attrs = tokenizer(mark=mark) | attrs
    check("Tokenizer", [x], attrs, expected=onnxruntime_oracle, **MICROSOFT)


def test_tokenizer_with_empty_matches_and_inputs():
    attrs = tokenizer(tokenexp="a*")
    assert run("Tokenizer", [strings("baab")], attrs, **MICROSOFT)[0].tolist() == [["aa"]]
    assert run("Tokenizer", [strings()], attrs, **MICROSOFT)[0].shape == (0, 0)


def test_a_quadratic_search_gives_up():
    with pytest.raises(ferrule.Fail, match="too costly for a text of 100001 bytes"):
        run("Tokenizer", [strings("a" * 100_000 + ".")], tokenizer(tokenexp=r"a*\d"), **MICROSOFT)


@pytest.mark.parametrize(
    ("op", "attrs", "options"),
    [
        ("Tokenizer", tokenizer(tokenexp="a"), MICROSOFT),
        ("StringNormalizer", {"case_change_action": "UPPER"}, {}),
    ],
)
def test_text_that_is_not_utf8(op, attrs, options):
    model, _ = node_model(op, [strings("a", "b")], attrs, fed=0, **options)
    model.graph.initializer[0].string_data[1] = b"a\xe8\xaa"
    with pytest.raises(ferrule.InvalidArgument, match="element 1: the text is not UTF-8"):
        session(model).run(None, {})


@pytest.mark.parametrize(
    "shapes", [((), ()), ((3,), ()), ((2, 1, 3), (4, 1)), ((0, 2), (2,)), ((2, 2), (2, 2))]
)
def test_string_concat(shapes):
    rng = np.random.default_rng(0)
    a, b = (draw_texts(rng, shape) for shape in shapes)
    check("StringConcat", [a, b], expected=[np.asarray(a + b, object)])


@pytest.mark.parametrize("maxsplit", [None, 0, 2])
@pytest.mark.parametrize("delimiter", [None, "", "a", "aé", "aa"])
@pytest.mark.parametrize("shape", [(), (0,), (4, 9)])
def test_string_split(shape, delimiter, maxsplit):
    x = draw_texts(np.random.default_rng(0), shape, 12, list("aaé \t\n"))
    limit = -1 if maxsplit is None else maxsplit
    parts = [
        t.split(delimiter, limit) if delimiter else t.strip().split(None, limit) for t in x.flat
    ]
    counts = np.array([len(p) for p in parts], np.int64).reshape(shape)
    width = counts.max(initial=0)
    padded = strings(*(p + [""] * (width - len(p)) for p in parts)).reshape((*shape, width))
    attrs = {"delimiter": delimiter, "maxsplit": maxsplit}
    check("StringSplit", [x], attrs, expected=[padded, counts], outputs=2)


@pytest.mark.parametrize("stopwords", [None, ["the", "ÉTÉ", "two"]])
@pytest.mark.parametrize("is_case_sensitive", [0, 1])
@pytest.mark.parametrize("action", ["NONE", "LOWER", "UPPER"])
def test_string_normalizer(action, is_case_sensitive, stopwords):
    attrs = {"case_change_action": action, "is_case_sensitive": is_case_sensitive}
    attrs |= {"stopwords": stopwords, "locale": "C.UTF-8"}
    words = strings("The", "the", "été", "", "two words", "Straße İı ǅ Σς Ⱥ 語😀 @[`{")
    for x in (words, words[None], words[1:2], words[None, 1:2]):
        check("StringNormalizer", [x], attrs, expected=onnxruntime_oracle)


def test_string_normalizer_needs_no_locale_and_no_elements():
    attrs = {"case_change_action": "LOWER", "locale": "xx_XX"}
    check("StringNormalizer", [strings("É")], attrs, expected=[strings("é")])
    check("StringNormalizer", [strings()], attrs, expected=[strings()])


@pytest.mark.parametrize("seed", range(36))
def test_tfidf_vectorizer(seed):
    rng = np.random.default_rng(seed)
    grams = [np.unique(rng.integers(4, size=(3 * n * n, n)), axis=0) for n in (1, 2, 3)]
    pool, count = np.concatenate([g.ravel() for g in grams]), sum(map(len, grams))
    least, most = sorted(rng.integers(1, 4, 2).tolist())
    attrs = {
        "mode": ["TF", "IDF", "TFIDF"][seed % 3],
        "min_gram_length": least,
        "max_gram_length": most,
        "max_skip_count": int(rng.integers(4)),
        "ngram_counts": [0, grams[0].size, grams[0].size + grams[1].size],
        "ngram_indexes": rng.permutation(count).tolist(),
        "weights": rng.random(count) if seed % 4 else None,
    }
    x = rng.integers(5, size=[(0,), (2, 0), (1,), (30,), (3, 17), (3, 17)][rng.integers(6)])
    if seed % 2:
        x, attrs["pool_strings"] = x.astype(str).astype(object), pool.astype(str).tolist()
    else:
        x, attrs["pool_int64s"] = x.astype(rng.choice([np.int32, np.int64])), pool.tolist()
    check("TfIdfVectorizer", [x], attrs, expected=onnxruntime_oracle)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ngram_counts": [0, 9]}, "'ngram_counts' holds 9"),
        ({"ngram_counts": [0, 1]}, "do not fit"),
        ({"ngram_counts": [2, 0]}, "do not fit"),
        ({"ngram_indexes": [0, 1]}, "more n-grams than the 2"),
        ({"ngram_indexes": [0, 1, -1]}, "holds -1"),
        ({"pool_int64s": [1, 1, 1, 2]}, "repeats an earlier one"),
        ({"weights": [1.0]}, "'weights' must have 3"),
        ({"min_gram_length": 3}, "max_gram_length"),
        ({"mode": None}, "'mode' is missing"),
    ],
)
def test_bad_pools(change, message):
    attrs = {"mode": "TF", "min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 0}
    attrs |= {"ngram_counts": [0, 2], "ngram_indexes": [0, 1, 2], "pool_int64s": [1, 2, 1, 2]}
    with pytest.raises(ferrule.InvalidGraph, match=message):
        run("TfIdfVectorizer", [np.array([1, 2])], attrs | change)
