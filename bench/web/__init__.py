"""The benchmark in a browser."""
