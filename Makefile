PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test test-slow lint conformance stress bench

demo: $(VENV)/installed
	$(BIN)/swarm demo

test: $(VENV)/installed-dev
	$(BIN)/pytest -n auto -m "not slow" $(ARGS)

test-slow: $(VENV)/installed-dev
	$(BIN)/python scripts/install_tools.py
	$(BIN)/pytest -n auto -m slow $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict ledger cli migrations
	$(BIN)/lint-imports

conformance: $(VENV)/installed
	$(BIN)/python ../shared/conformance/run.py --command "$(abspath $(BIN))/swarm"

stress: $(VENV)/installed-dev
	SWARM_STRESS=1 $(BIN)/pytest -s tests/faults $(ARGS)

bench: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/installed
