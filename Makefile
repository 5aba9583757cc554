PYTHON ?= python3
BIN = .venv/bin

.PHONY: install demo test test-slow test-all lint benchmark

install: .venv/installed

demo: install
	$(BIN)/horse-pipeline demo

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 -m "not slow"

test-all: test test-slow

test-slow: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/lint-imports

benchmark: install
	$(BIN)/python -m horse_pipeline_tests.benchmarks.pipeline $(HISTORY)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
