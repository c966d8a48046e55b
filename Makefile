PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet

# The build turns these into C.
FORMULA_SOURCES := $(wildcard opake/_core/*.py opake/_distributions/*.py opake/_backends/emitters/*.py)

NATIVE_SOURCES := setup.py $(shell find _ext -type f) $(FORMULA_SOURCES)

.PHONY: build demo test test-platforms lint statistics bench gpu-check

build: $(VENV)/built

demo: build
	$(BIN)/python examples/demo.py

test: build $(VENV)/test-tools
	$(BIN)/python -m pytest -n auto

# Other processors, compilers, Pythons and ways to install. .ci/run installs what this needs.
test-platforms: build $(VENV)/test-tools
	$(PIP) --group platform-test
	$(BIN)/python -m pytest -n 2 --dist loadfile --durations 10 tests/platforms

lint: build $(VENV)/test-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Needs dieharder. See docs/statistics.md.
statistics: build $(VENV)/test-tools
	$(BIN)/python -m tools.statistics.accuracy
	$(BIN)/python -m tools.statistics.normals
	$(BIN)/python -m tools.statistics.laws
	$(BIN)/python -m tools.statistics.dieharder $(DIEHARDER)

bench: build $(VENV)/bench-tools
	$(BIN)/python -m benchmarks

# Works offline, with the Python and the packages that are already there. PARTS picks some of it.
gpu-check:
	PYTHON=$(PYTHON) tools/gpu_check.sh $(PARTS)

$(VENV)/created:
	$(PYTHON) -m venv $(VENV)
	$(PIP) "pip>=25.1"
	touch $@

$(VENV)/built: $(VENV)/created pyproject.toml $(NATIVE_SOURCES)
	$(PIP) --editable .
	touch $@

$(VENV)/test-tools: pyproject.toml | $(VENV)/built
	$(PIP) --group test --group lint --editable ".[cuda,dask,dpsgd,numba,onnx]"
	touch $@

# mkl_random has wheels for x86-64 only; the table leaves it out when it is missing.
$(VENV)/bench-tools: pyproject.toml | $(VENV)/built
	$(PIP) --group bench
	-$(PIP) --only-binary :all: mkl_random
	touch $@
