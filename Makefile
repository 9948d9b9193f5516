PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# TensorFlow slows every import of AIF360, so the notebooks have an environment of their own.
NOTEBOOK_VENV ?= .venv-notebooks
NOTEBOOKS ?= $(wildcard examples/notebooks/*.ipynb)
EXECUTE := PATH=$(abspath $(NOTEBOOK_VENV))/bin:$$PATH jupyter nbconvert --to notebook --execute \
	--ExecutePreprocessor.record_timing=False --ExecutePreprocessor.coalesce_streams=True
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 2 --dist worksteal
COMMA := ,

# Make the target's folder an environment, and install the checkout there with the given extras and flags.
define install
	test -x $(@D)/bin/pip || $(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet $(PIP_FLAGS) --editable '.$(1)' $(2)
	touch $@ $(@D)/.installed
endef

.PHONY: demo test test-end-to-end test-all lint docs notebooks first-notebook

demo: $(VENV)/.installed
	$(BIN)/hgr leaderboard $(or $(ARGS),--seeds 1)

test: $(VENV)/.installed-dev
	$(PYTEST) -m 'not slow and not end_to_end' $(ARGS)

test-end-to-end: $(VENV)/.installed-dev
	$(PYTEST) -m 'end_to_end and not slow' $(ARGS)

test-all: $(VENV)/.installed-dev
	$(PYTEST) $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

docs: $(VENV)/.installed-dev
	$(BIN)/mkdocs build --strict

notebooks: $(NOTEBOOK_VENV)/.installed-domainbed
	$(NOTEBOOK_VENV)/bin/python examples/notebooks/from_tutorials.py
	$(EXECUTE) --inplace $(NOTEBOOKS)

first-notebook: $(NOTEBOOK_VENV)/.installed-tensorflow
	HGR_NOTEBOOK_EPOCHS=1 $(EXECUTE) --stdout $(firstword $(sort $(NOTEBOOKS))) > /dev/null

$(VENV)/.installed: pyproject.toml
	$(call install,)

$(VENV)/.installed-dev: pyproject.toml $(PINS)
	$(call install,[dev],$(addprefix --constraint ,$(PINS)))

$(NOTEBOOK_VENV)/.installed-tensorflow: pyproject.toml
	$(call install,[notebooks])

$(NOTEBOOK_VENV)/.installed-domainbed: pyproject.toml
	$(call install,[notebooks$(COMMA)domainbed])
