# Every target sets up what it needs. Choose the interpreter with: make PYTHON=python3.12 ...
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

# One thread each, and OpenBLAS free to choose its fastest kernel, so that the baselines run at their best.
BENCH := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE \
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 VECLIB_MAXIMUM_THREADS=1 NUMBA_NUM_THREADS=1 $(BIN)/python -m
BENCHMARKS := $(addprefix bench-,cpu latency diversify features ingestion memory commands limits start)

.PHONY: demo test test-dsi bench-dsi lint services chaos soak bench $(BENCHMARKS) constraints
.NOTPARALLEL:

demo: $(VENV)/.product
	$(BIN)/feedrank demo

test: $(VENV)/.tools
	$(BIN)/python -m pytest $(ARGS)

lint: $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

services: $(VENV)/.tools
	$(BIN)/python -m tests.services

chaos: $(VENV)/.tools
	$(BIN)/python -m tests.chaos $(ARGS)

soak: $(VENV)/.tools
	$(BIN)/python -m tests.chaos.memory $(ARGS)

bench: $(BENCHMARKS)

$(BENCHMARKS): bench-%: $(VENV)/.tools
	$(BENCH) benchmarks.$* $(ARGS)

# The dsi extra has an environment of its own, with conda-forge's CPU build of PyTorch. Needs micromamba.
DSI := build/dsi

test-dsi: $(DSI)/.ready
	$(DSI)/bin/python -m pytest tests/dsi/extra $(ARGS)

bench-dsi: $(DSI)/.ready
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(DSI)/bin/python -m benchmarks.dsi $(ARGS)

$(DSI)/bin/python:
	micromamba create --yes --prefix "$(CURDIR)/$(DSI)" --channel conda-forge \
		python=3.11 pip pytorch-cpu=2.13.0 $(shell grep '^numpy==' constraints.txt)

# Later transformers need a newer click than Faust allows.
$(DSI)/.ready: pyproject.toml constraints.txt | $(DSI)/bin/python
	$(DSI)/bin/python -m pip install --quiet --constraint constraints.txt --editable '.[dsi]' \
		transformers==5.17.0 pytest testcontainers rouge-score==0.1.2
	touch $@

# Pins the newest versions that pyproject.toml allows. Run it on Python 3.11, the oldest supported.
constraints:
	$(PYTHON) -m venv --clear build/constraints
	build/constraints/bin/python -m pip install --quiet --editable '.[dev]'
	build/constraints/bin/python -m pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/.tools: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@ $(VENV)/.product
