"""The benchmark models still give onnxruntime's answers after onnxruntime has rewritten them."""

from pathlib import Path

import onnxruntime
import pytest
from test_agreement import TOLERANCE, answers, layout, parameter

import ferrule
from bench import accuracy, cache, catalogue, engines
from bench.catalogue import Model


def convert(source: Path, folder: Path) -> Path:
    """As `python -m onnxruntime.tools.convert_onnx_models_to_ort` makes its main file."""
    from onnxruntime.tools import convert_onnx_models_to_ort as converter

    converter.convert_onnx_models_to_ort(
        source, folder, optimization_styles=[converter.OptimizationStyle.Fixed]
    )
    return folder / f"{source.stem}.ort"


def save_optimised(source: Path, folder: Path) -> Path:
    """On x86 this file is in the blocked layout."""
    options = engines.session_options(onnxruntime, threads=1)
    options.optimized_model_filepath = str(folder / "optimised.ort")
    engines.open_session(onnxruntime, source, options)
    return folder / "optimised.ort"


@pytest.mark.parametrize("rewrite", [convert, save_optimised])
@pytest.mark.parametrize("model", [parameter(model) for model in catalogue.MODELS])
def test_agrees_with_onnxruntime(model: Model, rewrite, tmp_path: Path) -> None:
    try:
        path = rewrite(model.fetch(), tmp_path)
    except cache.UnavailableError as error:
        pytest.skip(str(error))
    expected = answers(onnxruntime, model, path, threads=1)
    for optimise in False, True:
        found = answers(ferrule, model, path, threads=1, optimise=optimise)
        for case, ours, theirs in zip(model.cases, found, expected, strict=True):
            assert layout(ours) == layout(theirs), case
            assert accuracy.worst_error(ours, theirs) <= TOLERANCE, case
    path.unlink()  # pytest keeps the folders of its last runs
