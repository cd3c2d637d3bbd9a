"""Sessions, options and values travel to other processes."""

import copy
import pickle

import numpy as np
import pytest

import ferrule

GRAPH = "g (float[n] x) => (float[n] y) <float[1] w = {1}> { inner = Add(x, w)  y = Neg(inner) }"


class Labelled(ferrule.InferenceSession):
    def __init__(self, path, label):
        super().__init__(path)
        self.label = label


class Reinitialised(Labelled):
    """Pickles as insightface's sessions do."""

    def __getstate__(self):
        return {"path": self._model_path, "label": self.label}

    def __setstate__(self, state):
        self.__init__(**state)


class Forgetful(Labelled):
    def __getstate__(self):
        return {name: value for name, value in vars(self).items() if name != "cache"}


def round_trip(thing):
    return pickle.loads(pickle.dumps(thing))


def results(session):
    return [y.tolist() for y in session.run(None, {"x": [1, 2]})]


@pytest.fixture
def options(options_of):
    options = options_of(intra_op_num_threads=1, execution_mode=ferrule.ExecutionMode.ORT_PARALLEL)
    options.add_session_config_entry("key", "value")
    options.add_free_dimension_override_by_name("n", 2)
    options.add_extra_output("inner")
    options.add_initializer("w", ferrule.OrtValue.ortvalue_from_numpy(np.float32([10])))
    return options


@pytest.mark.parametrize("clone", [round_trip, copy.copy, copy.deepcopy])
def test_options_travel_whole_and_apart(load, options, clone):
    cloned = clone(options)
    options.add_extra_output("x")
    session = load(GRAPH, cloned)
    assert (results(session), session.get_inputs()[0].shape) == ([[-11, -12], [11, 12]], [2])
    assert cloned.execution_mode is ferrule.ExecutionMode.ORT_PARALLEL
    assert cloned.get_session_config_entry("key") == "value"


@pytest.mark.parametrize("clone", [round_trip, copy.copy, copy.deepcopy])
def test_run_options_travel_whole_and_apart(load, clone):
    options = ferrule.RunOptions()
    options.terminate, options.logid = True, "mine"
    cloned = clone(options)
    options.terminate = False
    assert cloned.logid == "mine"
    with pytest.raises(ferrule.Fail, match="terminate"):
        load(GRAPH).run(None, {"x": [1]}, cloned)


@pytest.mark.parametrize("from_bytes", [False, True])
def test_a_session_travels_with_its_options(saved, options, fresh_python, monkeypatch, from_bytes):
    path = saved(GRAPH)
    options.set_provider_selection_policy_delegate(lambda devices, *_: devices[-1:])
    with monkeypatch.context() as patch:
        patch.chdir(path.parent)
        session = ferrule.InferenceSession(path.read_bytes() if from_bytes else path.name, options)
    options.add_extra_output("x")
    script = """
        import pickle, sys
        print(*pickle.loads(bytes.fromhex(sys.argv[1])).run(None, {"x": [1, 2]}))
    """
    assert fresh_python(script, pickle.dumps(session).hex()).stdout == "[-11. -12.] [11. 12.]\n"


def test_a_copy_does_not_save_the_optimised_model_again(load, options_of, tmp_path):
    session = load(GRAPH, options_of(optimized_model_filepath=str(tmp_path / "optimised.onnx")))
    assert results(ferrule.InferenceSession(tmp_path / "optimised.onnx")) == [[-2, -3]]
    (tmp_path / "optimised.onnx").unlink()
    assert results(round_trip(session)) == [[-2, -3]]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", [Labelled, Reinitialised, Forgetful])
def test_a_subclass_travels_in_its_own_way(saved, kind):
    session = round_trip(kind(saved(GRAPH), "mine"))
    assert (type(session), session.label, results(session)) == (kind, "mine", [[-2, -3]])


def test_a_value_travels():
    value = round_trip(ferrule.OrtValue.ortvalue_from_numpy(np.int8([[1, 2]])))
    assert (value.data_type(), value.numpy().tolist()) == ("tensor(int8)", [[1, 2]])
