"""The measurements behind the docs' tables. `python -m benchmarks --help` lists them."""
