PYTHON ?= python3
BIN := .venv/bin
PYTEST := pytest -q -n 2 -r fEs --no-fold-skipped

.PHONY: demo test test-lowest lint

demo: .venv/installed-for-demo
	$(BIN)/nextplace demo

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/$(PYTEST)

test-lowest: .venv-lowest/installed
	OMP_NUM_THREADS=1 .venv-lowest/bin/$(PYTEST)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed-for-demo: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[report,serve]"
	touch $@

.venv/installed: pyproject.toml .ci/constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint .ci/constraints.txt --editable ".[dev]"
	touch $@

# Eager, so that a package held back by an old minimum moves on when that minimum is raised.
.venv-lowest/installed: pyproject.toml .ci/lowest.py
	$(PYTHON) -m venv $(@D)
	$(PYTHON) .ci/lowest.py > $(@D)/constraints.txt
	$(@D)/bin/pip install --quiet --upgrade --upgrade-strategy eager \
		--constraint $(@D)/constraints.txt --editable ".[dev]"
	touch $@
