PYTHON ?= python3
# Tests often wait for a server, so two cores keep four workers busy.
WORKERS ?= 4
BIN := .venv/bin
OUTSIDE := .venv/outside
FRAMEWORKS := $(basename $(notdir $(wildcard tests/outside/*.in)))
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
QUICK := tests/vault tests/audit tests/agents/policy tests/agents/confine tests/agents/tools/files tests/project/test_docs.py

.PHONY: run install test quick lint hygiene references system outside pins bench faults soak screenshot toolchains agents connectors upgrade

run: install
	$(BIN)/seatwarden up

install: .venv/installed

test: system .venv/installed-dev outside lint
	$(BIN)/pytest -n $(WORKERS) --dist loadfile --no-loadscope-reorder

# The linters run beside the tests.
quick: .venv/installed-dev
	@$(MAKE) --no-print-directory lint & linting=$$!; $(BIN)/pytest -q --quick -n 2 $(QUICK); tested=$$?; wait $$linting && exit $$tested

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

hygiene: .venv/installed-dev
	$(BIN)/pytest -q tests/project/test_hygiene.py

references: .venv/installed-dev
	$(BIN)/python -m tests.project.references

# The programs that the tests drive.
system:
	@.ci/system-packages

# The pinned agent hosts, MCP servers and frameworks that they drive.
outside: $(OUTSIDE)/node/installed $(FRAMEWORKS:%=$(OUTSIDE)/%/installed)

bench: system .venv/installed-dev
	$(BIN)/python -m bench $(ONLY)

# KILLS=N, SEQUENCES=N and SEED=N choose another length or series. MODE=scaled adds workers, Redis and PostgreSQL.
faults: system .venv/installed-dev
	$(BIN)/python -m tests.faults --kills $(or $(KILLS),1000) --seed $(or $(SEED),1) --mode $(or $(MODE),default)
	$(BIN)/python -m tests.faults.interleavings --sequences $(or $(SEQUENCES),2000) --seed $(or $(SEED),1)
	$(BIN)/python -m tests.faults.interleavings --drafts --sequences $(or $(SEQUENCES),2000) --seed $(or $(SEED),1)

# A small project of each kind, in the sandbox. ONLY=gradle chooses one.
toolchains: system .venv/installed-dev $(OUTSIDE)/toolchains/installed
	$(BIN)/pytest -q tests/toolchains/test_quick_kinds.py tests/toolchains/slow_kinds.py -k "$(ONLY)"

$(OUTSIDE)/toolchains/installed: tests/toolchains/install | system $(BIN)/uv
	$< $(abspath $(@D))
	@touch $@

# The real agent programs that `make test` leaves out. ONLY=aider chooses one.
agents: system .venv/installed-dev outside $(OUTSIDE)/agents/installed
	$(BIN)/pytest -q tests/outside/agents/slow_programs.py -k "$(ONLY)"

$(OUTSIDE)/agents/installed: $(addprefix tests/outside/agents/,install package-lock.json aider.txt) | system $(BIN)/uv
	$< $(abspath $(@D))
	@touch $@

# The reference MCP servers that are slow to start, in the sandbox.
connectors: system .venv/installed-dev outside
	$(BIN)/pytest -q tests/agents/connectors/slow_servers.py

# A part of `make test`. It runs the released code, and so needs a clone with its history.
upgrade: system .venv/installed-dev
	$(BIN)/pytest -q tests/project/test_upgrade.py

soak: system .venv/installed-dev
	$(BIN)/python -m bench.soak

screenshot: system .venv/installed-dev
	$(BIN)/python -m tests.console.pages.screenshot docs/screenshot.png

pins: $(BIN)/uv
	$(COMPILE) --all-extras --group dev --group build pyproject.toml -o pins.txt
	for name in $(FRAMEWORKS) agents/aider; do $(COMPILE) tests/outside/$$name.in -o tests/outside/$$name.txt || exit; done

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Seatwarden needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint pins.txt uv

.venv/installed: pyproject.toml pins.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint pins.txt \
		--build-constraint pins.txt --all-extras --requirements pyproject.toml --editable .
	$(BIN)/python -m compileall -q seatwarden console agents audit vault
	@touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint pins.txt --group dev
	@touch $@

# No install scripts run, but for the one that puts Claude Code's binary in place.
$(OUTSIDE)/node/installed: tests/outside/package.json tests/outside/package-lock.json | system $(BIN)/uv
	mkdir -p $(@D)
	cp $^ $(@D)
	cd $(@D) && npm ci --loglevel error --ignore-scripts && node node_modules/@anthropic-ai/claude-code/install.cjs
	@touch $@

$(OUTSIDE)/%/installed: tests/outside/%.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip sync --quiet --python $(@D)/bin/python --compile-bytecode $<
	@touch $@
