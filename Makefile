PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
export PATH := $(CURDIR)/$(BIN):$(PATH)
export ORT_DISABLE_TELEMETRY := 1

.PHONY: demo test lint install bench

demo: .venv/.base
	@$(BIN)/xapp demo $(ARGS)

test: .venv/.all
	@.ci/tools
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.all

bench: .venv/.all .bench/.peers
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing slicing-xapp in .venv"
	$(PIP) --editable .
	@touch $@

.venv/.all: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing slicing-xapp in .venv, with the trainer and the checks"
	$(PIP) --editable '.[train,dev]'
	@touch $@ .venv/.base

.bench/.peers: benchmarks/peers/requirements.txt constraints.txt
	$(PYTHON) -m venv .bench
	.bench/bin/pip install --quiet --disable-pip-version-check --constraint constraints.txt --requirement $<
	@touch $@
