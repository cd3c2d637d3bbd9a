# mypy: disable-error-code="import-not-found"
"""The CUDA provider beside PyTorch's eager mode and, if it is there, onnxruntime-gpu.

It needs no network: the models have seeded weights, and are exported on the spot. Every engine has
its inputs and outputs on the GPU, and is waited for after each run. All use TF32 for float32.
"""

import argparse
import copy
import importlib
import importlib.util
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

import torch
import torchvision
import transformers

import ferrule
from bench import accuracy
from bench.engines import Outputs
from bench.export.recipe import Input, export

CUDA = "CUDAExecutionProvider"
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"  # the second only tries the script out

# Against PyTorch without TF32, in float32. A wrong kernel is out by far more.
TOLERANCES = {torch.float32: 2e-2, torch.float16: 5e-2}
ROUNDS = 5


@dataclass(frozen=True)
class Network:
    name: str
    module: torch.nn.Module
    call: Callable[..., Any]
    draw: Callable[[int], dict[str, torch.Tensor]]
    """Inputs by name, for a batch size."""


def resnet50(size: int) -> Network:
    module = torchvision.models.resnet50()
    for name, layer in module.named_modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
        if name.endswith("bn3"):  # small residuals, as after training: else errors grow with depth
            torch.nn.init.constant_(layer.weight, 0.2)
    with torch.no_grad():
        module.train()(torch.randn(8, 3, size, size))
    return Network(
        "ResNet-50",
        module.eval(),
        lambda model, pixels: model(pixels),
        lambda batch: {"pixels": torch.randn(batch, 3, size, size)},
    )


def bert(length: int) -> Network:
    def draw(batch: int) -> dict[str, torch.Tensor]:
        mask = torch.ones(batch, length, dtype=torch.int64)
        mask[1:, length * 3 // 4 :] = 0
        return {"ids": torch.randint(1000, 30000, (batch, length)), "mask": mask}

    module = transformers.BertModel(transformers.BertConfig(), add_pooling_layer=False).eval()
    return Network(
        "BERT-base", module, lambda model, ids, mask: model(ids, mask).last_hidden_state, draw
    )


def placed(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return tensor.to(DEVICE, dtype if tensor.is_floating_point() else tensor.dtype)


def to_onnx(network: Network, dtype: torch.dtype) -> bytes:
    examples = network.draw(2).items()
    inputs = [Input(name, placed(tensor, dtype), {0: "batch"}) for name, tensor in examples]
    module = copy.deepcopy(network.module)
    if isinstance(module, transformers.PreTrainedModel):
        # From the default, the exporter makes a float16 graph whose types do not agree.
        module.set_attn_implementation("eager")
    with warnings.catch_warnings(action="ignore"):
        model = export("torchscript", module, network.call, inputs, {"y": {0: "batch"}})
    return bytes(model.SerializeToString())


def runtimes() -> Iterator[tuple[str, ModuleType]]:
    yield "Ferrule", ferrule
    if importlib.util.find_spec("onnxruntime"):
        peer = importlib.import_module("onnxruntime")
        if CUDA in peer.get_available_providers():
            yield "onnxruntime", peer


class BoundRun:
    """A session's run on inputs that are on the GPU."""

    def __init__(self, runtime: ModuleType, session: Any, inputs: dict[str, torch.Tensor]) -> None:
        self.session, self.binding = session, session.io_binding()
        self.values = {
            name: runtime.OrtValue.ortvalue_from_numpy(tensor.cpu().numpy(), "cuda", 0)
            for name, tensor in inputs.items()
        }
        for name, value in self.values.items():
            self.binding.bind_ortvalue_input(name, value)
        self.binding.bind_output("y", "cuda")

    def __call__(self) -> None:
        self.session.run_with_iobinding(self.binding)

    def outputs(self) -> Outputs:
        arrays: Outputs = self.binding.copy_outputs_to_cpu()
        return arrays


def run_eagerly(network: Network, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
    with torch.inference_mode():
        result = network.call(network.module, *inputs.values())
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return result


def use_tf32(allowed: bool) -> None:
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = allowed


def median_times(runs: dict[str, Callable[[], object]], seconds: float) -> dict[str, float]:
    """The engines take turns, so that all meet the same clock speeds. The first round warms up."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    for round_number in range(ROUNDS + 1):
        for name, run in runs.items():
            deadline, count = time.perf_counter() + seconds / ROUNDS, 0
            while (start := time.perf_counter()) < deadline or count < 3:
                run()
                count += 1
                if round_number:
                    times[name].append(time.perf_counter() - start)
    return {name: statistics.median(samples) for name, samples in times.items()}


def compare(network: Network, batches: Sequence[int], seconds: float) -> Iterator[bool]:
    """Print a line for each type and batch, and yield whether Ferrule's answer was right."""
    drawn = [network.draw(batch) for batch in batches]
    network.module.to(DEVICE)
    use_tf32(False)
    exact = [run_eagerly(network, {k: v.to(DEVICE) for k, v in x.items()}).cpu() for x in drawn]
    use_tf32(True)
    for dtype, tolerance in TOLERANCES.items():
        network.module.to(dtype)
        model = to_onnx(network, dtype)
        sessions = {
            name: (runtime, runtime.InferenceSession(model, providers=[CUDA], enable_fallback=0))
            for name, runtime in runtimes()
        }
        for batch, tensors, expected in zip(batches, drawn, exact, strict=True):
            inputs = {name: placed(tensor, dtype) for name, tensor in tensors.items()}
            bound = {name: BoundRun(*pair, inputs) for name, pair in sessions.items()}
            times = median_times(
                {**bound, "PyTorch": partial(run_eagerly, network, inputs)}, seconds
            )
            error = accuracy.worst_error(bound["Ferrule"].outputs(), [expected.numpy()])
            own, target = times.pop("Ferrule"), 1.3 if batch == 1 else 1.0
            peers = "; ".join(
                f"{other / own:.2f}x {name}{'' if other / own >= target else f' (below {target}x)'}"
                for name, other in times.items()
            )
            print(
                f"{network.name}, {str(dtype).removeprefix('torch.')}, batch {batch}: "
                f"{own * 1e3:.2f} ms; {peers}; error {error:.1e}"
                f"{'' if error <= tolerance else ' (WRONG)'}",
                flush=True,
            )
            yield error <= tolerance


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 32])
    parser.add_argument("--image-size", type=int, default=224)
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--seconds", type=float, default=1.5, help="for each engine and line")
    args = parser.parse_args()
    if CUDA not in ferrule.get_available_providers():
        parser.error("the CUDA provider cannot start here; `ferrule providers` says why")

    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    gpu = torch.cuda.get_device_name() if DEVICE == "cuda" else "no GPU, so times mean nothing"
    print(f"{gpu}; PyTorch {torch.__version__}; Ferrule's speed over each peer's", flush=True)
    networks = resnet50(args.image_size), bert(args.tokens)
    are_right = [ok for network in networks for ok in compare(network, args.batches, args.seconds)]
    return 0 if all(are_right) else 1


if __name__ == "__main__":
    sys.exit(main())
