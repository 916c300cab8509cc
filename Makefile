PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint parity

install: .venv/installed

.venv/installed: setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

.venv/peers-installed: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[peers]'
	touch $@

demo: install
	@set -e; run=$$($(BIN)/figlang train --task demo); \
	$(BIN)/figlang evaluate "$$run"; \
	echo; echo 'Conversations:'; cat docs/examples.jsonl; \
	echo; echo 'Predictions:'; $(BIN)/figlang predict "$$run" docs/examples.jsonl

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

parity: .venv/peers-installed
	$(BIN)/pytest -m parity --capture=no tests/parity
