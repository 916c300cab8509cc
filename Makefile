PYTHON ?= python3
BIN := .venv/bin
QUICK_TESTS := keras_figlang/data tests/data/files tests/data/reading tests/cases tests/recipes tests/strategies

.PHONY: install demo test test-quick test-oldest test-browser test-spark lint parity

install: .venv/installed

.venv/installed: setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

.venv/%-installed: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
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

test-browser: .venv/browser-installed
	$(BIN)/pytest -m browser tests/serving

# Spark needs Java 17 or later. Without one, the tests take conda-forge's.
test-spark: .venv/spark-installed
	@command -v java >/dev/null || test -x .venv/java/bin/java \
		|| micromamba create --yes --prefix .venv/java --channel conda-forge 'openjdk=21' \
		|| { echo 'Install Java 17 or later, as with: apt install default-jre-headless'; exit 1; }
	PATH="$$PATH:$(CURDIR)/.venv/java/bin" $(BIN)/pytest -m spark tests/spark

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

parity: .venv/peers-installed
	$(BIN)/pytest -m parity --capture=no tests/parity
