PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint bench

install: .venv/installed
	@scripts/install-system-packages

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/rebarlab demo

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile

bench: install
	@for benchmark in benchmarks/bench_*.py; do \
		echo "== $$benchmark"; $(BIN)/python -m benchmarks.$$(basename $$benchmark .py) || failed=1; \
	done; exit $${failed:-0}
