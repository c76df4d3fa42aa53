PYTHON ?= python3
OLDEST_PYTHON ?= 3.11
BIN := .venv/bin

.PHONY: demo test test-oldest lint bench validate analyses

demo: .venv/.has-base
	$(BIN)/lrstats demo

test: .venv/.has-test
	$(BIN)/python -m pytest -n 2

# Every direct dependency at its lower bound. Those need the oldest Python that pyproject.toml allows.
test-oldest: .venv/.has-oldest
	$(BIN)/uv venv --quiet --clear --python $(OLDEST_PYTHON) build/oldest
	$(BIN)/uv pip install --quiet --python build/oldest --resolution lowest-direct --editable ".[test]"
	build/oldest/bin/python -m pytest -n 2

lint: .venv/.has-test .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.has-bench
	$(BIN)/python -m benchmarks $(JOBS)

validate: .venv/.has-test
	$(BIN)/python -m benchmarks.agreement
	$(BIN)/python -m pytest -m reference -vv
	$(BIN)/python -m benchmarks.calibration $(JOBS)

analyses: .venv/.has-test
	$(BIN)/python -m analyses build/analyses

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.has-base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
