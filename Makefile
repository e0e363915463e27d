PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test test-slow lint benchmark

demo: .venv/.has-core
	$(BIN)/skillgraft run gridworld

test: .venv/.has-test
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal

test-slow: .venv/.has-test
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal -m slow

lint: .venv/.has-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	PYTHONPATH=.typing $(BIN)/lint-imports

benchmark: .venv/.has-benchmarks
	$(BIN)/python benchmarks/compare.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.has-core: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	@touch $@

.venv/.has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[$*]'
	@touch $@
