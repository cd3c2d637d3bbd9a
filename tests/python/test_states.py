"""A buffer that is bound as both an input and an output."""

import numpy as np
import onnx
import pytest

import ferrule

SCATTER = "present = TensorScatter(past, new, at)"


def run_bound(body, outputs="present", also_fed=False):
    """Runs one step, and returns the cache and any other output."""
    model = onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["": 24]>
        g (float[1, 4, 2] past, float[1, n, 2] new, int64[1] at) => ({outputs}) {{ {body} }}"""
    )
    session = ferrule.InferenceSession(model.SerializeToString())
    cache = np.arange(8, dtype=np.float32).reshape(1, 4, 2)
    binding, value = session.io_binding(), ferrule.OrtValue.ortvalue_from_numpy(cache)
    binding.bind_ortvalue_input("past", value)
    binding.bind_cpu_input("new", cache[:, :2] if also_fed else np.float32([[[-1, -2]]]))
    binding.bind_cpu_input("at", np.int64([1]))
    binding.bind_ortvalue_output("present", value)
    for port in session.get_outputs()[1:]:
        binding.bind_output(port.name)
    session.run_with_iobinding(binding)
    return [each.numpy().ravel().tolist() for each in binding.get_outputs()]


def test_it_holds_the_new_state():
    assert run_bound(SCATTER) == [[0, 1, -1, -2, 4, 5, 6, 7]]


@pytest.mark.parametrize("reader", ["Abs", "Identity"])
def test_a_later_reader_sees_the_old_state(reader):
    present, old = run_bound(f"{SCATTER}  old = {reader}(past)", "present, old")
    assert (present[2], old) == (-1, list(range(8)))


def test_another_input_in_the_same_memory_is_read_first():
    assert run_bound(SCATTER, also_fed=True) == [[0, 1, 0, 1, 2, 3, 6, 7]]


def test_other_operators_are_copied_there():
    assert run_bound("present = Neg(past)") == [[-i for i in range(8)]]


def test_a_state_of_another_shape_is_refused():
    with pytest.raises(RuntimeError, match=r"'present' is bound to float\w* \[1,4,2\], but is"):
        run_bound("present = Concat<axis=1>(past, new)")
