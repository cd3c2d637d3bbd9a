"""Severity, verbosity and labels, for the process, a session and a run."""

import re

import pytest

import ferrule

NEGATE = "g (float[n] x) => (float[n] y) { y = Neg(x) }"
FEED = {"x": [1]}
STEP = {"V ferrule"}


@pytest.fixture
def heard(capfd):
    """The distinct headings, such as "I ferrule label", of the lines logged since the last call."""
    yield lambda: set(re.findall(r"^\[(.*?)\] ", capfd.readouterr().err, re.MULTILINE))
    ferrule.set_default_logger_severity(2)
    ferrule.set_default_logger_verbosity(0)


@pytest.mark.parametrize(
    ("severity", "letters"), [(-1, "W"), (1, "IW"), (2, "W"), (3, ""), (4, "")]
)
def test_a_sessions_severity(load, options_of, heard, severity, letters):
    options = options_of(log_severity_level=severity, logid="mine")
    model = load(NEGATE)._model_bytes.replace(b"\x08\x0a", b"\x08\x63", 1)  # IR 99 draws a warning
    ferrule.InferenceSession(model, options).run(None, FEED)
    assert heard() == {f"{letter} ferrule mine" for letter in letters}


@pytest.mark.parametrize(
    ("severity", "verbosity", "logs"), [(0, 1, STEP), (0, 0, set()), (1, 1, set())]
)
def test_steps_are_logged_only_when_verbose(load, options_of, heard, severity, verbosity, logs):
    session = load(NEGATE, options_of(log_severity_level=severity, log_verbosity_level=verbosity))
    session.run(None, FEED)
    heard()
    session.run(None, FEED)
    assert heard() == logs


def test_the_processs_defaults_reach_new_sessions_that_set_none(load, options_of, heard):
    earlier = load(NEGATE)
    ferrule.set_default_logger_severity(0)
    ferrule.set_default_logger_verbosity(1)
    earlier.run(None, FEED)
    load(NEGATE, options_of(log_severity_level=2)).run(None, FEED)
    assert heard() == set()
    load(NEGATE).run(None, FEED)
    assert heard() == {"I ferrule", *STEP}


def test_a_run_overrides_its_session(load, options_of, heard):
    session, options = load(NEGATE, options_of(logid="session")), ferrule.RunOptions()
    options.log_severity_level, options.log_verbosity_level = 0, 1
    session.run(None, FEED, options)
    assert heard() == {"V ferrule session"}
    options.logid = "run\x1b[2J"
    session.run(None, FEED, options)
    assert heard() == {r"V ferrule run\x1b[2J"}
    session.run(None, FEED)
    assert heard() == set()

    talkative = load(NEGATE, options_of(log_severity_level=0, log_verbosity_level=1))
    heard()
    options.log_severity_level = 3
    talkative.run(None, FEED, options)
    assert heard() == set()
