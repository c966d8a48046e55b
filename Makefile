PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet

.PHONY: build demo test test-platforms lint statistics bench gpu-check

# setup.py knows what is out of date, which includes a change of compiler or flags.
build: $(VENV)/installed
	$(BIN)/python setup.py --quiet build_ext --inplace

demo: build
	$(BIN)/python examples/demo.py

test: $(VENV)/test-tools build
	$(BIN)/python -m pytest -n auto

# Other processors, compilers, Pythons and ways to install. .ci/run installs what this needs.
# The files go in order of name, so the longest, test_builds.py, starts first.
test-platforms: $(VENV)/test-tools build
	$(PIP) --group platform-test
	$(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder --durations 10 tests/platforms

lint: $(VENV)/test-tools build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Needs dieharder. See docs/statistics.md.
statistics: $(VENV)/test-tools build
	$(BIN)/python -m tools.statistics.accuracy
	$(BIN)/python -m tools.statistics.normals
	$(BIN)/python -m tools.statistics.laws
	$(BIN)/python -m tools.statistics.dieharder $(DIEHARDER)

bench: $(VENV)/bench-tools build
	$(BIN)/python -m benchmarks

# Works offline, with the Python and the packages that are already there. PARTS picks some of it.
gpu-check:
	PYTHON=$(PYTHON) tools/gpu_check.sh $(PARTS)

$(VENV)/created:
	$(PYTHON) -m venv $(VENV)
	touch $@

# An isolated build would take NumPy's headers from a temporary folder, so no object could be kept.
$(VENV)/installed: $(VENV)/created pyproject.toml
	$(PIP) "pip>=26.2" "setuptools>=77" "Cython>=3.1" "numpy>=2.0"
	$(PIP) --no-build-isolation --check-build-dependencies --editable .
	touch $@

$(VENV)/test-tools: pyproject.toml | $(VENV)/installed
	$(PIP) --group test --group lint
	$(PIP) --no-build-isolation --only-deps ".[cuda,dask,dpsgd,numba,onnx]"
	touch $@

# mkl_random has wheels for x86-64 only; the table leaves it out when it is missing.
$(VENV)/bench-tools: pyproject.toml | $(VENV)/installed
	$(PIP) --group bench
	-$(PIP) --only-binary :all: mkl_random
	touch $@
