PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-train soak lint bench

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
	$(BIN)/pytest --numprocesses 2 --dist loadfile --ignore tests/train

# PyTorch gets an environment of its own, so that `make test` shows that nothing else needs it.
.venv-train/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-train
	.venv-train/bin/pip install --quiet --constraint constraints.txt --editable ".[dev,train]"
	touch $@

test-train: install .venv-train/installed
	.venv-train/bin/pytest tests/train

soak: install
	$(BIN)/pytest tests/reliability --soak --timeout 0 -rP

bench: install
	@for benchmark in benchmarks/bench_*.py; do \
		echo "== $$benchmark"; $(BIN)/python -m benchmarks.$$(basename $$benchmark .py) || failed=1; \
	done; exit $${failed:-0}
