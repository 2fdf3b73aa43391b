# Every target sets up what it needs. Choose the interpreter with: make PYTHON=python3.15 ...
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

NEEDED := $(shell cat .python-version)
IS_NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < tuple(map(int, "$(NEEDED)".split("."))))' 2> /dev/null
ifeq ($(shell $(BIN)/python $(IS_NEW_ENOUGH) || $(PYTHON) $(IS_NEW_ENOUGH) || echo no),no)
$(error feedrank needs Python $(NEEDED), and $(PYTHON) is older or missing: run make PYTHON=python$(NEEDED))
endif

INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

# One thread each, and OpenBLAS free to choose its fastest kernel, so that the baselines run at their best.
BENCH := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE \
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 VECLIB_MAXIMUM_THREADS=1 NUMBA_NUM_THREADS=1 $(BIN)/python -m
BENCHMARKS := $(addprefix bench-,real_traffic cpu latency diversify features ingestion history files formats_on_kafka serving console pace max_loss memory commands limits start)

.PHONY: demo console console-assets test test-fast test-dsi bench-dsi lint services chaos soak bench $(BENCHMARKS) constraints
.NOTPARALLEL:

demo: $(VENV)/.product
	$(BIN)/feedrank demo

console: $(VENV)/.product
	$(BIN)/feedrank console --demo

# Needs Node.js 26. The result is committed, so installing needs none.
console-assets:
	node feedrank/console/bundle/build.mjs

test: $(VENV)/.tools
	$(BIN)/python -m pytest $(ARGS)

FAST := $(addprefix tests/,api cli engine formats intents lab messages ops rules selection service state test_docs.py)

test-fast: $(VENV)/.tools
	$(BIN)/python -m pytest $(FAST) --ignore tests/state/redis -m 'not slow' $(ARGS)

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

# The dsi extra has an environment of its own, since PyTorch takes 6 GB with its CUDA libraries.
DSI := build/dsi

test-dsi: $(DSI)/.ready
	$(DSI)/bin/python -m pytest tests/dsi/extra $(ARGS)

bench-dsi: $(DSI)/.ready
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(DSI)/bin/python -m benchmarks.dsi $(ARGS)

# rouge-score is plain Python, and its last wheel is years behind.
$(DSI)/.ready: pyproject.toml constraints.txt | $(DSI)/.python-$(NEEDED)
	$(DSI)/bin/python -m pip install --quiet --constraint constraints.txt --editable '.[dsi]' \
		pytest testcontainers rouge-score==0.1.2 --no-binary rouge-score
	touch $@

# Pins the newest versions that pyproject.toml allows. pyproject.toml says what holds any back.
constraints:
	$(PYTHON) -m venv --clear build/constraints
	build/constraints/bin/python -m pip install --quiet --editable '.[dev]'
	build/constraints/bin/python -m pip freeze --exclude-editable > constraints.txt

# An environment that was made for another Python is made anew.
$(VENV)/.python-$(NEEDED) $(DSI)/.python-$(NEEDED):
	$(PYTHON) -m venv --clear $(@D)
	touch $@

$(VENV)/.product: pyproject.toml constraints.txt | $(VENV)/.python-$(NEEDED)
	$(INSTALL) .
	touch $@

$(VENV)/.tools: pyproject.toml constraints.txt | $(VENV)/.python-$(NEEDED)
	$(INSTALL) '.[dev]'
	touch $@ $(VENV)/.product
