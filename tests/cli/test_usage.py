"""Help, and mistakes on the command line."""

import pytest

import ferrule


def test_the_version_is_the_librarys(run_ferrule):
    assert run_ferrule("--version").stdout.startswith(f"ferrule {ferrule.__version__} (")


def test_the_overview_lists_the_commands(run_ferrule):
    overview = run_ferrule("--help").stdout
    commands = "info", "run", "bench", "profile", "optimize", "check", "providers"
    assert all(f"\n  {command} " in overview for command in commands)
    assert run_ferrule(status=2).stderr == overview


@pytest.mark.parametrize(
    ("command", "listed", "unlisted"),
    [
        ("info", ["--json"], ["--threads", "--providers"]),
        ("run", ["-o, --output-dir DIR", "--graph-optimization-level"], ["--shape"]),
        ("bench", ["--shape", "-t, --threads N", "--intra-op-num-threads"], ["--output-dir"]),
        ("profile", ["-o, --html FILE", "--dim", "--enable-profiling [true|false]"], ["--rtol"]),
        ("optimize", ["--initializer", "--disabled-passes"], ["--output", "--dim"]),
        ("check", ["--rtol", "--shape", "--providers"], ["--runs"]),
        ("providers", ["--json"], ["--providers"]),
    ],
)
def test_help_lists_the_flags_that_apply(run_ferrule, command, listed, unlisted):
    text = run_ferrule(command, "--help").stdout
    assert [flag for flag in listed + unlisted if f"  {flag}" in text] == listed
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("walk", "unknown command 'walk'"),
        ("run", "no model given"),
        ("info a b", "'b' is one word too many"),
        ("info m --threads 1", "unknown option '--threads'"),
        ("run m --outputs y", "unknown option '--outputs'"),
        ("run m --threads", "--threads needs a value"),
        ("run m --threads many", "many"),
        ("run m --graph-optimization-level=most", "most"),
        ("run m --json=yes", "--json takes no value"),
        ("bench m --runs 0", "--runs expects"),
        ("bench m --runs 99999999999999999999", "--runs expects"),
        ("bench m --warmup -1", "--warmup expects"),
        ("bench m --seconds nan", "--seconds expects"),
        ("check m --rtol -1", "--rtol expects"),
        ("check m --atol=", "--atol expects"),
        ("run m --initializer w.npy", "--initializer expects"),
        ("optimize m", "no file to write"),
        ("optimize a b c", "'c' is one word too many"),
        ("providers m", "'m' is one word too many"),
    ],
)
def test_a_mistake_is_named_on_stderr(run_ferrule, line, cause):
    result = run_ferrule(*line.split(), status=2)
    assert (result.stdout, cause in result.stderr) == ("", True)


@pytest.mark.parametrize("command", ["info", "run", "bench", "profile", "check"])
def test_a_missing_model_is_named_on_stderr(run_ferrule, command):
    result = run_ferrule(command, "--json", "--", "--absent.onnx", status=1)
    assert (result.stdout, "--absent.onnx" in result.stderr) == ("", True)


@pytest.mark.usefixtures("subtractor")
def test_session_options_are_flags(run_ferrule):
    flags = ["-t", "2", "--graph_optimization_level=basic", "--providers", "cpu"]
    assert "[4, 6]" in run_ferrule("run", *flags, "m.onnx", "a.npy", "b.npy").stdout
