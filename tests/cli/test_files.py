"""Every writer leaves an old file whole if it cannot finish, and any path will do."""

import os
import resource
import signal
import subprocess
import sys

import numpy as np
import onnx
import pytest

import ferrule

WEIGHTS = np.arange(40_000, dtype=np.float32).reshape(200, 200)
ROOM_BYTES = 2000
OLD = b"as it was"
METADATA = """import signal, sys, ferrule
signal.signal(signal.SIGXFSZ, signal.Handlers(int(sys.argv[1])))
ferrule.write_metadata_into_onnx("m.onnx", "old.onnx", key="value")"""
# The command's arguments, and the files that it would replace.
WRITERS = {
    "onnx": ("optimize m.onnx old.onnx", "old.onnx"),
    "ort": ("optimize m.onnx old.ort", "old.ort"),
    "external data": ("optimize m.onnx old.onnx --optimized-model-data-file w", "old.onnx w"),
    "npy": ("run m.onnx x.npy -o .", "y.npy"),
    "report": ("profile m.onnx -n 1 -o old.html", "old.html"),
    "report through a link": ("profile m.onnx -n 1 -o link.html", "old.html"),
    "trace": ("bench m.onnx -n 20 --enable-profiling", ""),
    "metadata": (None, "old.onnx"),
}


@pytest.fixture
def product(parse_model):
    model = parse_model("g (float[N, 200] x) => (float[N, 200] y) { y = MatMul(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(WEIGHTS, "w"))
    return model


@pytest.mark.parametrize("is_killed", [False, True], ids=["disk full", "killed"])
@pytest.mark.parametrize(("arguments", "replaced"), WRITERS.values(), ids=WRITERS)
def test_an_unfinished_save(
    ferrule_binary, product, tmp_path, tmp_path_factory, arguments, replaced, is_killed
):
    """Past a limit on the size of files, a write fails or a signal ends the process."""
    onnx.save(product, tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", WEIGHTS)
    (tmp_path / "link.html").symlink_to("old.html")
    for name in replaced.split():
        (tmp_path / name).write_bytes(OLD)
    before = set(tmp_path.iterdir())
    handler = signal.SIG_DFL if is_killed else signal.SIG_IGN

    def restrict():
        signal.signal(signal.SIGXFSZ, handler)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (ROOM_BYTES, ROOM_BYTES))

    # The limit would cut the counts of a coverage build too.
    environment = {**os.environ, "GCOV_PREFIX": str(tmp_path_factory.mktemp("counts"))}
    command = [sys.executable, "-B", "-c", METADATA, str(handler.value)]
    if arguments:
        command = [ferrule_binary, *arguments.split()]
        environment.pop("LD_PRELOAD", None)
    result = subprocess.run(
        command, cwd=tmp_path, env=environment, preexec_fn=restrict, capture_output=True, text=True
    )
    assert result.returncode == (-signal.SIGXFSZ if is_killed else 1), result.stderr
    assert is_killed or "cannot write" in result.stderr
    assert all((tmp_path / name).read_bytes() == OLD for name in replaced.split())
    added = set(tmp_path.iterdir()) - before
    assert [path.suffix for path in added] == [".tmp"] * len(added)
    assert bool(added) == is_killed


def test_a_report_keeps_the_link_and_the_permissions(run_ferrule, save_model, product, tmp_path):
    save_model(product)
    (tmp_path / "old.html").touch(0o600)
    (tmp_path / "link.html").symlink_to("old.html")
    run_ferrule("profile", "m.onnx", "-n", 1, "-o", "link.html")
    assert (tmp_path / "link.html").is_symlink()
    assert (tmp_path / "old.html").stat().st_mode & 0o777 == 0o600
    assert "Timeline" in (tmp_path / "old.html").read_text()


def test_paths_with_spaces_and_other_letters(run_ferrule, product, tmp_path):
    folder = tmp_path / "mes modèles 模型 🙂 %s"
    folder.mkdir()
    source, feed, saved = folder / "é 1.onnx", folder / "вход 1.npy", folder / "ü 2.onnx"
    onnx.save(product, source, save_as_external_data=True, location="poids 重み")
    np.save(feed, np.eye(200, dtype=np.float32))

    run_ferrule("optimize", source, saved, "--optimized-model-data-file", "βάρη 2")
    ferrule.write_metadata_into_onnx(saved, saved, key="é")
    assert (folder / "βάρη 2").stat().st_size == WEIGHTS.nbytes
    assert "Date" in ferrule.get_onnx_metadata(saved)["metadata"]
    tracing = "--enable-profiling", "--profile-file-prefix", folder / "trace ñ"
    run_ferrule("run", saved, feed, "-o", folder / "out ß", *tracing)
    assert np.array_equal(np.load(folder / "out ß" / "y.npy"), WEIGHTS)
    assert len(list(folder.glob("trace ñ*.json"))) == 1
    run_ferrule("profile", saved, "-n", 1)
    assert "ü 2.onnx" in (tmp_path / "ü 2.profile.html").read_text("utf-8")


@pytest.mark.parametrize("level", ["disabled", "all"])
@pytest.mark.parametrize("name", ["m.onnx", "saved.ort"])
def test_a_session_needs_no_file(run_ferrule, save_model, product, tmp_path, name, level):
    """Weights that are packed, read as they are and overridable; a string, and an attribute."""
    graph = product.graph
    for extra, values in ("plain", WEIGHTS), ("default", WEIGHTS), ("text", ["word" * 500]):
        graph.initializer.append(onnx.numpy_helper.from_array(np.array(values), extra))
    graph.input.append(onnx.helper.make_tensor_value_info("default", 1, WEIGHTS.shape))
    graph.node.add(op_type="Sum", input=["y", "plain", "default"], output=["sum"])
    graph.node.append(
        onnx.helper.make_node(
            "LabelEncoder",
            ["text"],
            ["code"],
            domain="ai.onnx.ml",
            keys_strings=["word" * 500],
            values_int64s=[7],
        )
    )
    graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, ["sum", "text", "code"]))
    save_model(product)
    run_ferrule("optimize", "m.onnx", "saved.ort")
    options = ferrule.SessionOptions()
    options.add_session_config_entry("ferrule.graph_optimization_level", level)
    path = tmp_path / name
    session = ferrule.InferenceSession(path, options)

    def overwrite():
        with path.open("r+b") as file:
            file.write(b"\xff" * path.stat().st_size)

    for harm in overwrite, lambda: os.truncate(path, 0), path.unlink:
        harm()
        _, total, text, code = session.run(None, {"x": np.eye(200, dtype=np.float32)})
        assert np.array_equal(total, 3 * WEIGHTS)
        assert (text.tolist(), code.tolist()) == (["word" * 500], [7])
