PYTHON ?= python3
BIN := .venv/bin
QUICK_TESTS := keras_figlang/data tests/data/files tests/data/reading tests/cases tests/recipes tests/strategies

.PHONY: install demo test test-quick test-oldest lint parity

install: .venv/installed

.venv/installed: setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

.venv/peers-installed: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[peers]'
	touch $@

.venv-oldest/installed: setup.cfg
	$(PYTHON) -m venv .venv-oldest
	sed -nE 's/^ +([a-z0-9.-]+)>=([0-9.]+).*/\1==\2/p' setup.cfg > .venv-oldest/lower-bounds.txt
	.venv-oldest/bin/pip install --quiet --constraint .venv-oldest/lower-bounds.txt --editable '.[dev]'
	touch $@

demo: install
	@set -e; run=$$($(BIN)/figlang train --task demo); \
	$(BIN)/figlang evaluate "$$run"; \
	echo; echo 'Conversations:'; cat docs/examples.jsonl; \
	echo; echo 'Predictions:'; $(BIN)/figlang predict "$$run" docs/examples.jsonl

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-quick: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(QUICK_TESTS)

test-oldest: .venv-oldest/installed
	.venv-oldest/bin/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

parity: .venv/peers-installed
	$(BIN)/pytest -m parity --capture=no tests/parity
