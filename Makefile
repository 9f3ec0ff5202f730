PYTHON ?= python3
WORKERS ?= 3
RUN := .venv/bin
DEV := .venv-dev/bin

.PHONY: help demo quick test pytest lint faults stateful conformance bench config
.DELETE_ON_ERROR:

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-11s %s\n", $$1, $$2 }' Makefile

demo: .venv/.installed ## Play the tour on a local control plane; ARGS=--keep leaves it running
	@$(RUN)/gitopsd demo $(ARGS)

quick: .venv-dev/.installed ## Run ruff and the tests that need no cluster; ARGS go to pytest
	$(DEV)/ruff check .
	$(DEV)/pytest -q -m "not cluster" -n auto --dist loadfile --hypothesis-profile quick $(ARGS)

test: .venv-dev/.installed ## Run the linters beside all tests; ARGS go to pytest
	@$(MAKE) --no-print-directory --jobs 2 --keep-going lint pytest

pytest: .venv-dev/.installed
	$(DEV)/pytest -n $(WORKERS) --dist loadfile $(ARGS)

lint: .venv-dev/.installed ## Check style, types and the imports between packages
	$(DEV)/ruff check .
	$(DEV)/ruff format --check .
	$(DEV)/mypy --strict
	$(DEV)/lint-imports --no-logo

faults: stateful ## Run the stateful test, then the fault suite with 200 seeds
	GITOPSD_FAULT_RUNS=200 $(DEV)/pytest tests/faults $(ARGS)

stateful: .venv-dev/.installed ## Run the stateful test for 20,000 steps; SEEDS picks others
	$(DEV)/python -m tests.stateful $(or $(SEEDS),0-199)

conformance: .venv-dev/.installed ## Compare plans with what NVIDIA's operator does; OPERATOR names its binary
	@$(DEV)/python -m conformance $(or $(OPERATOR),$(error Set OPERATOR=path/to/gpu-operator)) $(ARGS)

bench: .venv/.installed ## Measure gitopsd beside kubectl
	@$(RUN)/python -m benchmarks $(ARGS)

config: .venv/.installed ## Generate the CRDs and the admission policy in config/
	$(RUN)/python config/generate.py

.venv-dev/.installed: EXTRAS := [dev]
# Most installed modules are never imported, and Python compiles the others on first use.
.venv-dev/.installed: PIP_FLAGS := --no-compile
unexport PYTHONDONTWRITEBYTECODE
.venv/.installed .venv-dev/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("gitopsd needs Python 3.11 or newer. Name one: make PYTHON=python3.11 $(MAKECMDGOALS)")'
	@echo "Installing gitopsd into $(@D)" >&2
	@$(PYTHON) -m venv $(@D)
	@$(@D)/bin/python -m pip install --quiet --disable-pip-version-check $(PIP_FLAGS) --editable '.$(EXTRAS)'
	@touch $@
