PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint fresh

demo: .venv/installed
	$(BIN)/nextplace demo

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Drops the compiled kernels, so that the next run compiles them again.
fresh:
	find src -name '*.nb[ic]' -delete

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
