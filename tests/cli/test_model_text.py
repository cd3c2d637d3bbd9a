"""Whatever a command prints of a model stays text, and no name chooses where a file goes."""

import numpy as np
import pytest

# With "@", which the file then gets a byte for that is not UTF-8, and is CSI to some terminals.
HOSTILE = "../MARK\x1b[2J\r\x07\x9b\u202e@"
GRAPH = """g (float[N] x) => (float[N] y, string s) <string c = {"text"}>
           { a = Relu(x)  y = Softmax(a)  s = Identity(c) }"""
VERBOSE = "--log-severity-level", 0, "--log-verbosity-level", 1


@pytest.fixture
def save_hostile(parse_model, tmp_path):
    def save(unknown_part=None):
        model = parse_model(GRAPH)
        graph = model.graph
        model.producer_name = model.doc_string = graph.name = HOSTILE
        model.metadata_props.add(key=HOSTILE, value=HOSTILE)
        graph.input[0].type.tensor_type.shape.dim[0].dim_param = HOSTILE
        graph.initializer[0].string_data[0] = HOSTILE.encode()
        for named in *graph.input, *graph.output, *graph.initializer, *graph.node:
            named.name += HOSTILE
        for node in graph.node:
            node.input[0] += HOSTILE
            node.output[0] += HOSTILE
        if unknown_part == "operator":
            graph.node[0].op_type = HOSTILE
        if unknown_part == "attribute":
            graph.node[0].attribute.add(name=HOSTILE, type="INT")
        data = model.SerializeToString().replace("\u202e@".encode(), "\u202e".encode() + b"\x9b")
        (tmp_path / "m.onnx").write_bytes(data)
        np.save(tmp_path / "x.npy", np.float32([1, 2]))

    return save


def assert_is_text(result):
    """The fixture has decoded it, so it is UTF-8."""
    printed = result.stdout + result.stderr
    assert "MARK" in printed
    assert printed.replace("\n", "").isprintable()
    assert all("\\x07" in rest or "\\u0007" in rest for rest in printed.split("[2J")[1:])


@pytest.mark.parametrize("style", [(), ("--json",)], ids=["text", "json"])
@pytest.mark.parametrize("command", ["run", "bench", "profile", "check"])
def test_results_and_the_log(run_ferrule, save_hostile, command, style):
    save_hostile()
    brief = ("-n", 1) if command in ("bench", "profile") else ()
    assert_is_text(run_ferrule(command, "m.onnx", *brief, *style, *VERBOSE, "x.npy"))


@pytest.mark.parametrize("unknown_part", ["operator", "attribute"])
def test_errors_and_descriptions(run_ferrule, save_hostile, unknown_part):
    save_hostile(unknown_part)
    assert_is_text(run_ferrule("info", "m.onnx"))
    assert_is_text(run_ferrule("optimize", "m.onnx", "o.onnx", status=1))


def test_files_go_where_the_user_says(run_ferrule, save_hostile, tmp_path):
    save_hostile()
    run_ferrule("optimize", "m.onnx", "o.onnx", "--optimized-model-data-threshold", 0)
    run_ferrule("profile", "m.onnx", "-n", 1)
    run_ferrule("bench", "m.onnx", "-n", 1, "--enable-profiling", "--profile-file-prefix", "t")
    (trace,) = tmp_path.glob("t_*.json")
    written = {path.name for path in tmp_path.iterdir()} - {"m.onnx", "x.npy"}
    assert written == {"o.onnx", "m.profile.html", trace.name}
    assert not list(tmp_path.parent.glob("*MARK*"))
