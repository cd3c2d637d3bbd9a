"""The options that change the graph: levels, disabled passes, fixed dimensions, extra outputs."""

import re

import numpy as np
import onnxruntime
import pytest

import ferrule
from ferrule import GraphOptimizationLevel as Level

# Something for each level: a constant, a dead node and a repeat; a GELU; a convolution.
MIXED = """g (float[1, 2, 3, 3] x) => (float[1, 2, 3, 3] y)
    <float one = {1}, float half = {0.5}, float two = {2}, float[2, 2, 1, 1] w = {1, 2, 3, 4}> {
    root = Sqrt(two)  dead = Cos(x)
    first = Sin(x)  second = Sin(x)  both = Max(first, second)
    scaled = Div(both, root)  erf = Erf(scaled)  shifted = Add(erf, one)
    product = Mul(both, shifted)  gelu = Mul(product, half)
    y = Conv(gelu, w) }"""
X = {"x": np.linspace(-2, 2, 18, dtype=np.float32).reshape(1, 2, 3, 3)}
CHAIN = "g (float[n] x) => (float[n] y) { a = Neg(x)  b = Abs(a)  unused = Add(a, a)  y = Sqrt(b) }"


@pytest.fixture
def passes(saved, options_of, capfd):
    """The (name, nodes before, nodes after) of each pass that runs on MIXED."""

    def passes(options=None, level=Level.ORT_ENABLE_ALL, **keywords):
        options = options or options_of(graph_optimization_level=level)
        options.log_severity_level = 1
        ferrule.InferenceSession(saved(MIXED), options, **keywords)
        found = re.findall(r"pass (\w+): (\d+) -> (\d+) nodes", capfd.readouterr().err)
        return [(name, int(before), int(after)) for name, before, after in found]

    return passes


def names(passes):
    return {name for name, _, _ in passes}


def test_each_level_adds_its_rewrites(saved, program_steps):
    written, basic, extended = (program_steps(saved(MIXED), Level(n)) for n in range(3))
    assert (written["Cos"], written["Sin"], written["Erf"]) == (1, 2, 1)
    assert (basic["Sin"], basic["Erf"], basic.keys() & {"Cos", "Sqrt"}) == (1, 1, set())
    assert extended == {"Sin": 1, "Chain": 1, "Conv": 1}
    unchained = program_steps(saved(MIXED), disabled_optimizers=["ElementwiseFusion"])
    assert (unchained["Gelu"], unchained.keys() & {"Cos", "Erf"}) == (1, set())


def test_levels_are_cumulative(passes):
    none, basic, extended, layout, everything = (names(passes(level=level)) for level in Level)
    assert set() == none < basic < extended < layout <= everything
    assert "ConstantFolding" in basic
    assert "GeluFusion" in extended - basic
    assert "ChannelsLast" in layout - extended


def test_the_log_says_what_each_pass_removed(passes):
    removed = {name: a - b for name, a, b in reversed(passes(level=Level.ORT_ENABLE_EXTENDED))}
    assert (removed["DeadNodeElimination"], removed["ConstantFolding"]) == (1, 1)
    assert (removed["CommonSubexpressionElimination"], removed["GeluFusion"]) == (1, 4)


@pytest.mark.parametrize(
    ("disabled", "operator", "count"),
    [
        ("DeadNodeElimination", "Cos", 1),
        ("CommonSubexpressionElimination", "Sin", 2),
        ("GeluFusion", "Erf", 1),
    ],
)
def test_a_disabled_pass_leaves_its_nodes(saved, program_steps, disabled, operator, count):
    usual, steps = (
        program_steps(saved(MIXED), disabled_optimizers=["ElementwiseFusion", name])
        for name in ("NoSuchPass", disabled)
    )
    assert steps[operator] == count != usual.get(operator)


def test_any_one_pass_can_be_disabled_without_changing_the_answer(saved, passes):
    everything = names(passes())
    (expected,) = onnxruntime.InferenceSession(saved(MIXED)).run(None, X)
    for name in everything:
        assert names(passes(disabled_optimizers={name})) == everything - {name}
        (y,) = ferrule.InferenceSession(saved(MIXED), disabled_optimizers={name}).run(None, X)
        np.testing.assert_allclose(y, expected, atol=1e-5, err_msg=name)


def test_passes_can_be_disabled_by_a_config_entry(passes):
    options = ferrule.SessionOptions()
    options.add_session_config_entry(
        "optimization.disable_specified_optimizers", "GeluFusion;ChannelsLast"
    )
    left = names(passes(options, disabled_optimizers=["ConvFolding"]))
    assert names(passes()) - left == {"GeluFusion", "ChannelsLast", "ConvFolding"}
    assert "ConvFolding" in names(passes(options))  # the keyword left the options as they were


def test_a_fixed_dimension_is_a_constant_to_the_optimiser(load, options_of, capfd):
    graph = """g (int64[n] x) => (int64[n] y)
               { size = Shape(x)  sign = Sign(size)  y = Add(x, sign) }"""
    options = options_of(log_severity_level=1)
    options.add_free_dimension_override_by_name("n", 2)
    assert load(graph, options).run(None, {"x": [1, 2]})[0].tolist() == [2, 3]
    assert "pass ConstantFolding: 3 -> 1 nodes" in capfd.readouterr().err


@pytest.mark.parametrize("level", Level)
def test_extra_outputs_follow_the_models_own(load, options_of, level):
    options = options_of(graph_optimization_level=level)
    for name in "unused", "a", "y", "a", "x":
        options.add_extra_output(name)
    session = load(CHAIN, options)
    ports = [(port.name, port.type, port.shape) for port in session.get_outputs()]
    assert ports == [(name, "tensor(float)", ["n"]) for name in ("y", "unused", "a", "x")]
    assert [y.tolist() for y in session.run(None, {"x": [4]})] == [[2], [-8], [-4], [4]]


def test_a_value_inside_a_fusion_can_be_an_output(load):
    options = ferrule.SessionOptions()
    options.add_extra_output("*")
    session = load(MIXED, options)
    values = dict(zip((p.name for p in session.get_outputs()), session.run(None, X), strict=True))
    assert len(values) == 11
    np.testing.assert_allclose(values["scaled"], np.sin(X["x"]) / np.sqrt(2), atol=1e-6)
    np.testing.assert_allclose(values["y"], load(MIXED).run(None, X)[0], atol=1e-5)


def test_an_unknown_extra_output_is_named(load):
    options = ferrule.SessionOptions()
    options.add_extra_output("absent")
    with pytest.raises(ferrule.InvalidArgument, match="extra output 'absent'"):
        load(CHAIN, options)


def test_a_session_keeps_its_own_copy_of_an_added_initializer(load):
    options, weights = ferrule.SessionOptions(), np.float32([5, 6])
    options.add_initializer("w", ferrule.OrtValue.ortvalue_from_numpy(weights))
    graph = "g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }"
    session = load(graph, options)
    weights[:] = 0
    assert session.run(None, {"x": [1, 1]})[0].tolist() == [6, 7]


def test_a_seed_makes_random_operators_repeat(saved, fresh_python):
    graph = """g () => (float[4] a, float[4] b, float[4] own) {
        a = RandomUniform<shape = [4]>()  b = RandomUniform<shape = [4]>()
        own = RandomUniform<shape = [4], seed = 1.0>() }"""
    script = """
        import sys, ferrule

        def draws():
            session = ferrule.InferenceSession(sys.argv[1])
            return [[y.tolist() for y in session.run(None, {})] for _ in range(2)]

        unseeded = draws()
        assert unseeded != draws()
        ferrule.set_seed(-1)
        other = draws()
        ferrule.set_seed(0)
        (a, b, own), (next_a, _, _) = seeded = draws()
        assert seeded == draws() != other
        assert b != a != next_a
        assert own == unseeded[0][2]
        print(seeded)
    """
    assert fresh_python(script, saved(graph)).stdout == fresh_python(script, saved(graph)).stdout
