PYTHON ?= python3
BIN := .venv/bin
# The environment that the tests run in.
VENV := .venv
# The tests start many commands, and each would compile the source anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench

demo: .venv/.ragsql
	$(BIN)/ragsql ingest ./docs --collection demo
	$(BIN)/ragsql db shell --no-psqlrc --echo-queries --pset=pager=off --file examples/demo.sql
	@model=$$($(BIN)/python examples/demo_model.py) && $(BIN)/ragsql ask --collection demo \
		--model "$$model" --yes "How do I back up the database?" && \
		printf '\nNext: %s\n' ". $(BIN)/activate; ragsql ingest FOLDER; ragsql chat"

test: $(VENV)/.dev
	$(VENV)/bin/pytest --quiet --numprocesses 2 --dist loadgroup $(TESTS)

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/sqlfluff lint migrations sql

bench: .venv/.dev .venv-bench/.peers
	$(BIN)/python -m benchmarks $(PARTS) $(if $(DATA),--data "$(DATA)")

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.ragsql: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --editable ".[dev]"
	touch $@ .venv/.ragsql

.venv-lowest/.dev: pyproject.toml
	$(PYTHON) -m venv .venv-lowest
	sed -n '/^dependencies/,/^dev/s/ *"\(.*\)>=\([^,"]*\).*/\1==\2/p' $< > .venv-lowest/pins.txt
	.venv-lowest/bin/pip install --quiet --disable-pip-version-check --no-compile \
		--requirement .venv-lowest/pins.txt --editable ".[dev]"
	touch $@

.venv-bench/.peers: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@
