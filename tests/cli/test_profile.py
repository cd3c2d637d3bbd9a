"""`ferrule profile`."""

import json
from html.parser import HTMLParser

import numpy as np
import onnx
import pytest

PRODUCTS = """g (float[n, 32] x) => (float[n, 32] y) <int64[2] s = {32, 32}> {
    w = ConstantOfShape <value = float[1] {0.5}> (s)
    [first] a = MatMul(x, w)  [soft] b = Softmax(a)  [second] y = MatMul(b, w) }"""

NESTED_LOOPS = """g (float[64, 64] x, int64 outer, int64 inner) => (float[64, 64] y) {
    [outer] y = Loop(outer, "", x) <body = o (int64 i, bool c, float[64, 64] a) => (bool c, b) {
        [inner] b = Loop(inner, "", a) <body = n (int64 j, bool d, float[64, 64] u) => (bool d, v) {
            [work] v = Sin(u) }> }> }"""

BRANCHES = """g (float[256, 256] x) => (float[256, 256] y) {
    a = MatMul(x, x)  b = MatMul(a, x)  t = Neg(x)  c = MatMul(t, x)  d = MatMul(c, x)
    y = Add(b, d) }"""


@pytest.fixture
def profile(run_ferrule):
    def run(*words):
        return json.loads(run_ferrule("profile", "m.onnx", "--json", "-n", 3, *words).stdout)

    return run


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)

    def all(self, wanted):
        return [attributes for tag, attributes in self.elements if tag == wanted]


def by_name(report):
    return {node["name"]: node for node in report["nodes"]}


def assert_each_moment_counts_once(report):
    outside = report["outside_nodes_ms"] / report["run_ms"]
    assert outside > 0
    for rows in report["nodes"], report["operators"]:
        shares = [row["share"] for row in rows]
        assert shares == sorted(shares, reverse=True)
        assert shares[-1] >= 0
        assert sum(shares) + outside == pytest.approx(1)


def test_nodes_and_operators_have_their_figures(profile, save_model):
    save_model(PRODUCTS)
    report = profile("--dim", "n=8")
    first = by_name(report)["first"]
    assert by_name(report).keys() == {"first", "soft", "second"}
    assert (first["inputs"], first["outputs"]) == ("float[8,32], float[32,32]", "float[8,32]")
    assert (first["calls"], first["weight_bytes"], first["output_bytes"]) == (1, 4096, 1024)
    assert (first["operations"], first["provider"]) == (2 * 8 * 32 * 32, "cpu")
    assert first["gflops"] == pytest.approx(first["operations"] / first["time_ms"] / 1e6)
    (both,) = (row for row in report["operators"] if row["operator"] == first["operator"])
    assert (both["nodes"], both["operations"]) == (2, 2 * first["operations"])
    assert both["time_ms"] == pytest.approx(first["time_ms"] + by_name(report)["second"]["time_ms"])
    assert_each_moment_counts_once(report)


def test_the_text_lists_the_slowest_nodes(run_ferrule, save_model):
    save_model(PRODUCTS)
    text = run_ferrule("profile", "m.onnx", "-n", 1, "--top", 1).stdout
    for part in "GFLOP/s", "  Softmax\n", "and 2 more", "Wrote m.profile.html":
        assert part in text


def save_trips(folder, outer, inner):
    np.save(folder / "outer.npy", np.int64(outer))
    np.save(folder / "inner.npy", np.int64(inner))
    return "outer=outer.npy", "inner=inner.npy"


def test_loops_leave_out_the_time_of_their_bodies(profile, save_model, tmp_path):
    save_model(NESTED_LOOPS)
    report = profile(*save_trips(tmp_path, 3, 5))
    calls = {name: node["calls"] for name, node in by_name(report).items()}
    assert calls == {"outer": 1, "inner": 3, "work": 15}
    assert_each_moment_counts_once(report)
    assert sum(node["time_ms"] for node in report["nodes"]) < report["run_ms"]
    page = Page(tmp_path / "m.profile.html")
    assert (page.all("div").count({"class": "lane"}), len(page.all("a"))) == (3, 19)


def test_a_long_loop_is_counted_whole_but_drawn_in_part(profile, save_model, tmp_path):
    save_model(NESTED_LOOPS.replace("64, 64", "1"))
    report = profile(*save_trips(tmp_path, 1, 20_099), "-n", 1, "--warmup", 0)
    assert by_name(report)["work"]["calls"] == 20_099
    assert "The last 100 nested steps" in (tmp_path / "m.profile.html").read_text()


def test_parallel_nodes_split_the_time_that_they_share(profile, save_model):
    save_model(BRANCHES)
    report = profile("--execution-mode", "parallel", "--inter-op-num-threads", 2, "-t", 1)
    assert [node["calls"] for node in report["nodes"]] == [1] * 6
    assert_each_moment_counts_once(report)


@pytest.mark.parametrize(
    ("inputs", "node", "operations"),
    [
        ("[2, 3, 4] a, [4, 5] b", 'Einsum <equation = "...i,ij->...j"> (a, b)', 2 * 6 * 4 * 5),
        ("[2, 3, 4] a, [4, 5] b", "MatMulInteger(a, b)", 2 * 6 * 4 * 5),
        ("[1, 2, 4, 4] x, [5, 2, 3, 3] w", "ConvInteger(x, w)", 2 * 4 * 5 * 18),
        ("[0, 4] a, [4, 5] b", 'Einsum <equation = "ni,ij"> (a, b)', 0),
        ("[7, 2, 3] x, [1, 16, 3] w, [1, 16, 4] r", "LSTM(x, w, r)", 2 * 14 * 16 * (3 + 4)),
        (
            "[7, 2, 3] x, [2, 12, 3] w, [2, 12, 4] r",
            'GRU <direction = "bidirectional"> (x, w, r)',
            2 * 14 * 2 * 12 * (3 + 4),
        ),
        (
            "[1, 4, 3, 8] q, [1, 2, 5, 8] k, [1, 2, 5, 6] v",
            "Attention(q, k, v)",
            2 * 4 * 3 * 5 * (8 + 6),
        ),
        (
            "[1, 3, 8] q, [1, 5, 8] k, [1, 5, 6] v",
            "com.microsoft.MultiHeadAttention <num_heads = 2> (q, k, v)",
            2 * 3 * 5 * (8 + 6),
        ),
        (
            "[1, 3, 4] x, [4, 24] w",
            "com.microsoft.Attention <num_heads = 2> (x, w)",
            2 * 3 * 4 * 24 + 2 * 3 * 3 * (8 + 8),
        ),
        (
            "[2, 3, 8] q, [2, 8, 5] k, [2, 5, 6] v",
            "MatMul(q, k)  p = Softmax(y0)  y1 = MatMul(p, v)",
            2 * 2 * 3 * 5 * (8 + 6),
        ),
    ],
)
def test_heavy_operators_count_their_operations(profile, save_model, inputs, node, operations):
    typed = inputs.replace("[", "uint8[" if "Integer" in node else "float[")
    output = "y1" if "y1" in node else "y0"
    save_model(
        onnx.parser.parse_model(
            '<ir_version: 10, opset_import: ["": 23, "com.microsoft": 1]>'
            f"g ({typed}) => ({output}) {{ y0 = {node} }}"
        )
    )
    counts = [each["operations"] for each in profile()["nodes"]]
    assert sum(counts) == max(counts) == operations  # a change of layout counts none


def test_the_models_text_stays_text(run_ferrule, parse_model, tmp_path):
    markup = "</title></script><img src=x onerror='alert(1)'>\"&amp;<!--"
    model = parse_model("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    model.graph.node[0].name = markup + "\x1b[2J\u202e@"
    model.graph.node[0].input[0] = model.graph.input[0].name = markup
    (tmp_path / "<img>.onnx").write_bytes(model.SerializeToString().replace(b"@", b"\xff"))
    shown = markup + "\\x1b[2J\\u202e\\xff"
    assert shown in run_ferrule("profile", "<img>.onnx", "-n", 1, "-o", "r.html").stdout

    page = Page(tmp_path / "r.html")
    assert {shown, f"{markup} float[2]", "<img>.onnx"} <= set(page.texts)
    assert (len(page.all("script")), page.all("img")) == (1, [])


def test_the_report_links_only_to_its_own_rows(profile, save_model, tmp_path):
    save_model(PRODUCTS)
    page = Page(tmp_path / profile()["report"])
    links = {each.get("href") or each.get("src") for _, each in page.elements} - {None}
    assert links == {f"#{row['id']}" for row in page.all("tr") if "id" in row}
    assert len(links) == 3


def test_a_model_with_nothing_to_do_has_a_report(profile, save_model, tmp_path):
    save_model("g () => (float y) { y = Constant <value_float = 1.0> () }")
    assert profile()["nodes"] == []
    assert "No node" in (tmp_path / "m.profile.html").read_text()


def test_the_report_can_be_declined(profile, save_model, tmp_path):
    save_model(PRODUCTS)
    assert profile("--html=")["report"] is None
    assert [path.name for path in tmp_path.iterdir()] == ["m.onnx"]


def test_a_report_that_cannot_be_written_is_an_error(run_ferrule, save_model):
    save_model(PRODUCTS)
    result = run_ferrule("profile", "m.onnx", "-n", 1, "-o", "absent/r.html", status=1)
    assert "cannot write 'absent/r.html'" in result.stderr
    assert ("Softmax" in result.stdout, "Wrote" in result.stdout) == (True, False)
