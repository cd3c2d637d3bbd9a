"""Tiny models to try things on."""

from ferrule.datasets import get_example as get_example
