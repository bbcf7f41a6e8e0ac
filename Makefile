PYTHON ?= python3
BIN := .venv/bin

.PHONY: run install test lint system pins bench screenshot

run: install
	$(BIN)/seatwarden up

install: .venv/installed

test: system .venv/installed-dev lint
	$(BIN)/pytest -n auto --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The programs that the tests drive.
system:
	@.ci/system-packages

bench: system .venv/installed-dev
	$(BIN)/python -m bench $(ONLY)

pins: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group dev pyproject.toml -o pins.txt

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Seatwarden needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint pins.txt uv

.venv/installed: pyproject.toml pins.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint pins.txt \
		--all-extras --requirements pyproject.toml --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint pins.txt --group dev
	@touch $@
