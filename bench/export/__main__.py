# mypy: disable-error-code="import-not-found"
"""Runs one recipe: a function that takes an exporter's name and returns an ONNX model."""

import argparse
import runpy
from pathlib import Path

import torch


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.export", description=__doc__)
    parser.add_argument("recipes", help="the Python file that defines the recipe")
    parser.add_argument("recipe", help="the name of the function")
    parser.add_argument("exporter", choices=["torchscript", "dynamo"])
    parser.add_argument("output", type=Path)
    args = parser.parse_args()

    recipe = runpy.run_path(args.recipes)[args.recipe]
    torch.manual_seed(0)
    with torch.no_grad():
        model = recipe(args.exporter)
    args.output.write_bytes(model.SerializeToString())


if __name__ == "__main__":
    main()
