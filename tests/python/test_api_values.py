"""OrtValue and IOBinding, in both packages."""

import gc

import numpy as np
import pytest
from onnx import TensorProto


@pytest.fixture
def array():
    return np.float32([[1, 2], [3, 4], [5, 6]])


@pytest.fixture
def session(runtime, options_of, adder_bytes):
    return runtime.InferenceSession(adder_bytes, options_of(runtime, log_severity_level=4))


@pytest.fixture
def binding(session, array):
    """Has both inputs bound to `array`."""
    binding = session.io_binding()
    binding.bind_cpu_input("a", array)
    binding.bind_cpu_input("b", array)
    return binding


@pytest.fixture
def widener(runtime, saved):
    return runtime.InferenceSession(
        saved(
            """g (bfloat16[2] x) => (float[2] y, bfloat16[2] same)
               { y = Cast<to = 1>(x)  same = Identity(x) }"""
        )
    )


BFLOAT16_ONE_AND_TWO = np.uint16([0x3F80, 0x4000])


def test_a_value_describes_and_shares_its_array(runtime, array):
    value = runtime.OrtValue.ortvalue_from_numpy(array)
    assert (value.shape(), value.data_type(), value.element_type()) == ([3, 2], "tensor(float)", 1)
    assert (value.device_name(), value.tensor_size_in_bytes()) == ("cpu", 24)
    assert (value.is_tensor(), value.has_value()) == (True, True)
    assert (value.is_tensor_sequence(), value.is_sparse_tensor()) == (False, False)
    addresses = {value.data_ptr(), value.numpy().ctypes.data, np.asarray(value).ctypes.data}
    assert addresses == {array.ctypes.data}
    assert not np.shares_memory(np.array(value), array)
    assert np.asarray(value, np.float64).dtype == np.float64


def test_a_strided_array_and_a_scalar_keep_their_form(runtime, array):
    assert runtime.OrtValue.ortvalue_from_numpy(array.T).numpy().tolist() == array.T.tolist()
    assert runtime.OrtValue.ortvalue_from_numpy(np.array(3)).shape() == []


@pytest.mark.parametrize(
    ("element_type", "name"),
    [(np.float64, "double"), (np.dtype("bool"), "bool"), (7, "int64"), (16, "bfloat16")],
)
def test_a_value_can_be_allocated(runtime, element_type, name):
    value = runtime.OrtValue.ortvalue_from_shape_and_type([2, 0, 3], element_type)
    assert (value.shape(), value.data_type()) == ([2, 0, 3], f"tensor({name})")


def test_a_value_is_updated_in_place(runtime, array):
    value = runtime.OrtValue.ortvalue_from_numpy(array)
    value.update_inplace(np.arange(6, dtype=np.float32))
    assert array.tolist() == [[0, 1], [2, 3], [4, 5]]
    value.update_inplace(runtime.OrtValue.ortvalue_from_numpy(array * 2))
    assert array.tolist() == [[0, 2], [4, 6], [8, 10]]


@pytest.mark.parametrize(
    "misuse",
    [
        lambda kind, array: kind.ortvalue_from_numpy(array, "cuda", 99),
        lambda kind, array: kind.ortvalue_from_numpy(array.tolist()),
        lambda kind, array: kind.ortvalue_from_numpy(array).update_inplace(array[:1]),
        lambda kind, array: kind.ortvalue_from_numpy_with_onnx_type(array, TensorProto.BFLOAT16),
        lambda kind, array: kind.ortvalue_from_shape_and_type([-1], np.float32),
        lambda kind, array: kind.ortvalue_from_shape_and_type([1], np.str_),
        lambda kind, array: kind.from_dlpack(array.T),
    ],
)
def test_a_misused_value_raises(runtime, array, misuse):
    with pytest.raises(RuntimeError):
        misuse(runtime.OrtValue, array)


def test_dlpack_shares_memory_both_ways(runtime, array):
    value = runtime.OrtValue.from_dlpack(array)
    assert value.__dlpack_device__() == (1, 0)
    assert value.data_ptr() == np.from_dlpack(value).ctypes.data == array.ctypes.data
    value.update_inplace(np.zeros(6, np.float32))
    assert not array.any()


def test_a_capsule_keeps_its_memory_alive_and_writable(runtime):
    value = runtime.OrtValue.from_dlpack(np.full(1 << 16, 7.0).__dlpack__())
    gc.collect()
    np.zeros(1 << 16)
    assert (value.numpy() == 7).all()
    value.update_inplace(np.ones(1 << 16))
    assert (value.numpy() == 1).all()


def test_bfloat16_passes_as_bits_and_through_dlpack(runtime, widener):
    kind = runtime.OrtValue
    value = kind.ortvalue_from_numpy_with_onnx_type(BFLOAT16_ONE_AND_TWO, TensorProto.BFLOAT16)
    _, same = widener.run_with_ort_values(None, {"x": value})
    shared = kind.from_dlpack(same.__dlpack__())
    assert (shared.data_type(), shared.data_ptr()) == ("tensor(bfloat16)", same.data_ptr())
    assert widener.run(["y"], {"x": shared})[0].tolist() == [1, 2]


def test_four_bit_elements_come_packed(runtime, saved):
    session = runtime.InferenceSession(
        saved("g (int4[4] x) => (float[4] y) { y = Cast<to = 1>(x) }")
    )
    packed = np.uint8([0x21, 0xF3, 0, 0])
    value = runtime.OrtValue.ortvalue_from_numpy_with_onnx_type(packed, TensorProto.INT4)
    assert session.run(None, {"x": value})[0].tolist() == [1, 2, 3, -1]


def test_sequences_pass_from_one_session_to_another(runtime, parse_model):
    first, second = (
        runtime.InferenceSession(parse_model(graph).SerializeToString())
        for graph in (
            "g (int64[1] x) => (seq(int64[1]) s) { s = SequenceConstruct(x, x) }",
            "g (seq(int64[1]) s) => (int64[2] y) { y = ConcatFromSequence<axis = 0>(s) }",
        )
    )
    x = runtime.OrtValue.ortvalue_from_numpy(np.int64([4]))
    (items,) = first.run_with_ort_values(None, {"x": x})
    assert (items.is_tensor(), items.is_tensor_sequence()) == (False, True)
    assert (items.data_type(), items.element_type()) == ("seq(tensor(int64))", 7)
    assert second.run_with_ort_values(["y"], {"s": items})[0].numpy().tolist() == [4, 4]


def test_a_run_fills_a_vector(runtime, session, array):
    state = runtime.capi._pybind_state
    feeds, fetches = state.OrtValueVector(), state.OrtValueVector()
    value = runtime.OrtValue.ortvalue_from_numpy(array)
    feeds.push_back(value._ortvalue)
    feeds.push_back(array.__dlpack__())
    cpu = state.OrtDevice(state.OrtDevice.cpu(), state.OrtDevice.default_memory(), 0)
    session.run_with_ortvaluevector(
        runtime.RunOptions(), ["a", "b"], feeds, ["sum"], fetches, [cpu]
    )
    assert (len(fetches), fetches.element_type_at(0)) == (1, TensorProto.FLOAT)
    assert runtime.OrtValue(fetches[0]).numpy().tolist() == (array * 2).tolist()


def test_a_run_writes_into_a_filled_vector(runtime, session, array):
    state, result = runtime.capi._pybind_state, np.zeros_like(array)
    feeds, fetches = state.OrtValueVector(), state.OrtValueVector()
    for vector, item in (feeds, array), (feeds, array), (fetches, result):
        vector.push_back(item.__dlpack__())
    cpu = runtime.OrtDevice.make("cpu", 0)._get_c_device()
    session.run_with_ortvaluevector(
        runtime.RunOptions(), ["a", "b"], feeds, ["neg"], fetches, [cpu]
    )
    assert result.tolist() == (-array).tolist()


def test_outputs_come_in_the_order_of_binding(session, binding, array):
    for name in "neg", "sum", "neg":
        binding.bind_output(name)
    assert [value.has_value() for value in binding.get_outputs()] == [False, False]
    binding.synchronize_inputs()
    session.run_with_iobinding(binding)
    binding.synchronize_outputs()
    copies, values = binding.copy_outputs_to_cpu(), binding.get_outputs()
    np.testing.assert_array_equal(copies, [-array, array * 2])
    copies[0][:] = 0
    np.testing.assert_array_equal([value.numpy() for value in values], [-array, array * 2])
    assert len(binding.get_outputs_as_ortvaluevector()) == 2


@pytest.mark.parametrize("element_type", [np.float32, np.dtype("float32"), TensorProto.FLOAT])
def test_addresses_are_read_and_written_by_every_run(session, array, element_type):
    binding, result = session.io_binding(), np.zeros((4, 2), np.float32)
    for name in "ab":
        binding.bind_input(name, "cpu", 0, element_type, (3, 2), array.ctypes.data)
    binding.bind_output("sum", "cpu", 0, element_type, [3, 2], result.ctypes.data)
    for _ in range(2):
        array += 1
        session.run_with_iobinding(binding)
        assert result.tolist() == [*(array * 2).tolist(), [0, 0]]
    assert binding.get_outputs()[0].data_ptr() == result.ctypes.data


def test_a_state_can_be_bound_as_input_and_output(runtime, session, binding, array):
    state = runtime.OrtValue.ortvalue_from_numpy(np.zeros_like(array))
    binding.bind_ortvalue_input("b", state)
    binding.bind_ortvalue_output("sum", state)
    for _ in range(3):
        session.run_with_iobinding(binding, runtime.RunOptions())
    assert state.numpy().tolist() == (array * 3).tolist()


def test_an_empty_tensor_needs_no_address(session):
    binding = session.io_binding()
    for name in "ab":
        binding.bind_input(name, "cpu", 0, np.float32, (0, 2), 0)
    binding.bind_output("sum")
    session.run_with_iobinding(binding)
    assert binding.get_outputs()[0].shape() == [0, 2]


def test_bfloat16_can_be_bound_by_address(widener):
    binding, result = widener.io_binding(), np.zeros(2, np.uint16)
    bfloat16 = TensorProto.BFLOAT16
    binding.bind_input("x", "cpu", 0, bfloat16, [2], BFLOAT16_ONE_AND_TWO.ctypes.data)
    binding.bind_output("same", "cpu", 0, bfloat16, [2], result.ctypes.data)
    widener.run_with_iobinding(binding)
    assert result.tolist() == BFLOAT16_ONE_AND_TWO.tolist()


@pytest.mark.parametrize("target", [np.zeros((2, 2), np.float32), np.zeros((3, 2))])
def test_a_buffer_that_does_not_fit_is_refused_and_untouched(runtime, session, binding, target):
    binding.bind_ortvalue_output("sum", runtime.OrtValue.ortvalue_from_numpy(target))
    with pytest.raises(RuntimeError, match="Error in execution"):
        session.run_with_iobinding(binding)
    assert not target.any()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda binding: binding.clear_binding_outputs(),
        lambda binding: binding.clear_binding_inputs(),
        lambda binding: binding.bind_output("absent"),
        lambda binding: binding.bind_cpu_input("a", np.ones((3, 2))),
    ],
)
def test_a_bad_binding_fails_its_run(session, binding, spoil):
    binding.bind_output("sum")
    spoil(binding)
    with pytest.raises(RuntimeError, match="Error in execution"):
        session.run_with_iobinding(binding)


def test_a_misused_binding_raises(binding, array):
    with pytest.raises(RuntimeError, match="absent"):
        binding.bind_cpu_input("absent", array)
    with pytest.raises(RuntimeError):
        binding.bind_cpu_input("a", array.tolist())
    with pytest.raises(ValueError, match="shape"):
        binding.bind_output("sum", buffer_ptr=array.ctypes.data)
