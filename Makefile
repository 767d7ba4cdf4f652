# Each target sets up what it needs. Only Python 3.11 or later is assumed.
PYTHON ?= python3
VENV ?= .venv
PEERS ?= .venv-benchmarks
BIN = $(VENV)/bin
# Installed first, or a package that accepts any PyTorch would fetch the newest.
TORCH = torch==2.13.0

.PHONY: demo test lint package benchmarks

demo: $(VENV)/has-product
	mkdir -p build
	$(BIN)/tearless fit examples/greenhouse.csv -o build/greenhouse.html

test: $(VENV)/has-tools
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/has-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

package: $(VENV)/has-tools
	rm -rf dist
	$(BIN)/python -m build

# For one topic: make benchmarks TOPICS=startup ARGS="--seeds 3"
TOPICS ?= $(basename $(notdir $(shell grep -l '^ *main(' benchmarks/*.py)))
benchmarks: $(PEERS)/has-peers
	for topic in $(TOPICS); do $(PEERS)/bin/python benchmarks/$$topic.py $(ARGS) || exit; done

%/pyvenv.cfg:
	$(PYTHON) -m venv $*

$(VENV)/has-product: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/has-tools: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet $(TORCH)
	$(BIN)/python -m pip install --quiet --editable ".[test,torch,dask]"
# DoWhy's own requirements would hold SciPy back in every test. What it imports is in the extra.
	$(BIN)/python -m pip install --quiet --no-deps --ignore-requires-python dowhy==0.14
	touch $@

$(PEERS)/has-peers: pyproject.toml benchmarks/requirements.txt | $(PEERS)/pyvenv.cfg
	$(PEERS)/bin/python -m pip install --quiet $(TORCH)
	$(PEERS)/bin/python -m pip install --quiet --editable . --requirement benchmarks/requirements.txt
	touch $@
