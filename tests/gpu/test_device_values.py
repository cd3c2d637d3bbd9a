"""Tensors that stay on the device: OrtValue and IOBinding, and through them the C functions."""

import numpy as np
import pytest
from harness import assert_matches, make_model, normal, session
from on_gpu import gpu_session, layers, node

from ferrule import OrtDevice, OrtValue
from ferrule._values import OrtValueVector


def to_device(array, device_id=0):
    return OrtValue.ortvalue_from_numpy(array, "cuda", device_id)


def close(actual, expected):
    assert_matches(actual, expected, 1e-4, 1e-5)


@pytest.mark.parametrize("shape", [(3, 4), (), (0, 2)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8, bool])
def test_a_tensor_goes_there_and_back(rng, shape, dtype):
    array = normal(rng, *shape, dtype=dtype)
    value = to_device(array)
    assert (value.device_name(), value.shape(), value.is_tensor()) == ("cuda", list(shape), True)
    assert value.tensor_size_in_bytes() == array.nbytes
    assert_matches(value.numpy(), array, 0, 0)


def test_a_new_tensor_is_zero_and_keeps_its_address(rng):
    value = OrtValue.ortvalue_from_shape_and_type([2, 3], np.float32, "cuda", 0)
    address, array = value.data_ptr(), normal(rng, 3, 2).T
    assert not value.numpy().any()
    for source in array, to_device(array * 2):
        value.update_inplace(source)
        assert_matches(value.numpy(), np.asarray(source), 0, 0)
    assert value.__cuda_array_interface__["data"] == (address, False)
    with pytest.raises(RuntimeError, match="expected 6 elements"):
        value.update_inplace(array[0])


def test_a_state_never_leaves_the_device(rng, stand_in):
    model, state = layers(rng), normal(rng, 2, 64)
    on_device = gpu_session(model)
    binding = on_device.io_binding()
    binding.bind_ortvalue_input("x", to_device(state))
    binding.bind_output("y", "cuda")

    def advance(turns):
        for _ in range(turns):
            on_device.run_with_iobinding(binding)
            binding.bind_ortvalue_input("x", binding.get_outputs()[0])

    assert stand_in.count(lambda: advance(10), "uploads", "downloads") == (0, 0)
    assert stand_in.count(lambda: advance(4), "allocations", "graph_launches") == (0, 4)
    for _ in range(14):
        (state,) = session(model).run(None, {"x": state})
    close(binding.copy_outputs_to_cpu(), [state])


def test_outputs_outlive_later_runs_and_the_session(rng):
    model, outputs = layers(rng), []
    on_device, inputs = gpu_session(model), [normal(rng, 2, 64) for _ in range(4)]
    for x in inputs:
        fetched = OrtValueVector()
        devices = [OrtDevice.make("cuda", 0)]
        on_device.run_with_ortvaluevector(None, ["x"], [to_device(x)], ["y"], fetched, devices)
        outputs += fetched
    del on_device
    assert {value.device_name() for value in outputs} == {"cuda"}
    close([y.numpy() for y in outputs], [session(model).run(None, {"x": x})[0] for x in inputs])


def test_binding_by_address(rng):
    model, x = layers(rng), normal(rng, 3, 64)
    on_device, source, target = gpu_session(model), to_device(x), to_device(np.zeros_like(x))
    binding = on_device.io_binding()
    binding.bind_input("x", "cuda", 0, np.float32, [2, 64], source.data_ptr() + 256)
    binding.bind_output("y", "cuda", 0, np.float32, [2, 64], target.data_ptr())
    binding.synchronize_inputs()
    on_device.run_with_iobinding(binding)
    close(target.numpy()[:2], session(model).run(None, {"x": x[1:]})[0])
    assert not target.numpy()[2].any()


def test_an_address_on_the_host_is_refused(rng):
    x, binding = normal(rng, 1, 64), gpu_session(layers(rng)).io_binding()
    with pytest.raises(RuntimeError, match="is not in the memory of cuda:0"):
        binding.bind_input("x", "cuda", 0, np.float32, x.shape, x.ctypes.data)


def test_strings_are_refused():
    with pytest.raises(RuntimeError, match="only a tensor of numbers can lie on cuda:0"):
        to_device(np.array(["a"], object))


def test_every_output_can_be_asked_for_on_the_device(rng):
    """Whether the CPU made it, it was fed, or it shares its memory with another."""
    feeds = {"x": normal(rng, 3, 3)}
    nodes = [
        node("MatMul", "x x", "p"),
        node("Flatten", "p", "flat", axis=0),
        node("Det", "x", "d"),
    ]
    model = make_model(nodes, feeds, ["p", "flat", "d", "x"])
    on_device = gpu_session(model)
    binding = on_device.io_binding()
    binding.bind_ortvalue_input("x", to_device(feeds["x"]))
    for output in model.graph.output:
        binding.bind_output(output.name, "cuda")
    on_device.run_with_iobinding(binding)
    assert len({y.data_ptr() for y in binding.get_outputs() if y.device_name() == "cuda"}) == 4
    close(binding.copy_outputs_to_cpu(), session(model).run(None, feeds))


def test_a_session_on_the_cpu_takes_a_tensor_on_the_device(rng):
    on_cpu, x = session(layers(rng)), normal(rng, 2, 64)
    close(on_cpu.run(None, {"x": to_device(x)}), on_cpu.run(None, {"x": x}))


def test_tensors_cross_between_devices(rng, stand_in):
    model, x = layers(rng), normal(rng, 2, 64)
    on_second = gpu_session(model, device_id=1)
    binding = on_second.io_binding()
    binding.bind_ortvalue_input("x", to_device(x, 0))
    binding.bind_ortvalue_output("y", to_device(np.zeros_like(x), 0))
    on_second.run_with_iobinding(binding)
    close(binding.copy_outputs_to_cpu(), session(model).run(None, {"x": x}))
