PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin
LOWEST := .tools/lowest
VENV := $(PYTHON) .ci/make_venv.py
INSTALL := -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# `INSTALLER=uv` installs torch much sooner, but reads none of pip's configuration.
INSTALLER := pip
# Three even on two cores, since many tests wait for servers. Each one more imports torch again.
PARALLEL := --numprocesses 3 --dist loadfile
export ORT_DISABLE_TELEMETRY := 1
# uv compiles no bytecode. If Python could not keep it, every process of the tests would compile its libraries anew.
unexport PYTHONDONTWRITEBYTECODE
# The environment is on PATH only for what runs in it: `python3` must not mean its Python when it is to be replaced.
ACTIVE := PATH="$(CURDIR)/$(BIN):$(CURDIR)/.tools/bin:$$PATH"

.PHONY: demo test test-lowest test-compose lint install bench

demo: .venv/.base
	@$(ACTIVE) xapp demo $(ARGS)

test: .tools/compiled
	@.ci/tools
	@$(ACTIVE) .ci/compiled pytest $(PARALLEL) $(ARGS)

# The base install, with each dependency at the lowest version that pyproject.toml allows.
test-lowest:
	@$(VENV) $(LOWEST)
	@.ci/tools
	@$(LOWEST)/bin/python $(INSTALL) uv hypothesis jsonschema pytest pytest-xdist pyyaml
	@$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --upgrade --resolution lowest-direct --only-binary :all: \
		--requirement pyproject.toml --editable .
	$(LOWEST)/bin/pytest $(PARALLEL) $(or $(ARGS),tests/xapp/service tests/xapp/transports tests/xapp/test_demo.py)

test-compose: .venv/.all
	@.ci/tools
	@$(ACTIVE) .ci/engine pytest tests/deploy/on_an_engine.py $(ARGS)

lint: .venv/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.all

bench: .tools/compiled .bench/.peers
	@$(ACTIVE) .ci/compiled python -m benchmarks $(ARGS)

.venv/.base: pyproject.toml constraints.txt
	@$(VENV) .venv
	@echo "Installing slicing-xapp in .venv"
	@$(BIN)/python $(INSTALL) --editable .
	@touch $@

.venv/.all: pyproject.toml constraints.txt
	@$(VENV) .venv
	@echo "Installing slicing-xapp in .venv, with the trainer and the checks."
	@echo "The first time, this downloads about 3 GB on Linux, nearly all of it torch and its CUDA libraries."
ifeq ($(INSTALLER),uv)
	@$(BIN)/python $(INSTALL) uv
	@$(BIN)/uv pip install --quiet --python .venv --constraint constraints.txt --editable '.[train,dev]'
else
	@$(BIN)/python $(INSTALL) --editable '.[train,dev]'
endif
	@touch $@ .venv/.base

# The package as `pip install .` builds it, for .ci/compiled.
.tools/compiled: .venv/.all setup.py $(wildcard xapp/e2/*.py xapp/problems/*.py xapp/problems/*/*.py)
	@rm -rf $@
	@$(BIN)/python $(INSTALL) --no-deps --no-build-isolation --no-compile --target $@ .

.bench/.peers: benchmarks/peers/requirements.txt constraints.txt
	@$(VENV) .bench
	.bench/bin/python $(INSTALL) --requirement $<
	@touch $@
