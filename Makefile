# Every target installs what it needs into .venv. It takes only Python 3.11 or later: `make PYTHON=python3.13 run`.

PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$python && break; done)
VENV ?= .venv
BIN = $(VENV)/bin
# uv does not read pip's settings, so a mirror that is named there is passed on.
INDEX = $(or $(PIP_INDEX_URL),$(shell $(BIN)/python -m pip config get global.index-url 2>/dev/null))
UV = $(if $(INDEX),UV_DEFAULT_INDEX='$(INDEX)') $(BIN)/uv
# Confined code cannot write bytecode, so without it a late import would be compiled again in every run.
INSTALL = $(UV) pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt

.PHONY: run setup doctor demo test lint bench chaos constraints
.NOTPARALLEL:

run setup doctor: $(VENV)/.bot
	@$(BIN)/threadcrew $@

demo: $(VENV)/.bot
	@$(BIN)/python -m tests.demo $(ARGS)

# The logging plugin would visit every library's loggers three times for each test.
test: $(VENV)/.with-test
	$(BIN)/python -m pytest -q -rfEs --disable-plugin-autoload -p asyncio -p timeout -p xdist -p no:logging \
		--numprocesses=auto --maxprocesses=4 --dist=worksteal $(ARGS)

lint: $(VENV)/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

bench: $(VENV)/.with-bench
	$(BIN)/python -m benchmarks $(ARGS)

chaos: $(VENV)/.with-test
	$(BIN)/python -m tests.chaos $(ARGS)

# Pins what pyproject.toml has gained, and keeps the other pins. ARGS=--upgrade moves them all.
constraints: $(VENV)/.uv
	@echo uv | $(UV) pip compile pyproject.toml - --all-extras --group test --group lint --group bench --universal \
		--python-version 3.11 --no-annotate --quiet --custom-compile-command 'make constraints' \
		--output-file constraints.txt $(ARGS)

$(VENV)/.uv:
	@test -n "$(PYTHON)" || { echo "Threadcrew needs Python 3.11 or later. Name one: make PYTHON=PATH run" >&2; exit 1; }
	@test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt uv
	@touch $@

$(VENV)/.bot: pyproject.toml constraints.txt $(VENV)/.uv
	@echo "Installing Threadcrew into $(VENV)" >&2
	@$(INSTALL) --editable '.[postgres,mcp,anthropic,google,ollama]'
	@touch $@

$(VENV)/.with-%: $(VENV)/.bot
	@$(INSTALL) --editable '.[postgres,mcp,mysql,duckdb,bigquery,anthropic,google,ollama]' --group $*
	@touch $@
