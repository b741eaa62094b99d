PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# uv installs in seconds. Compiling here spares every later process that work.
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python

.PHONY: demo test check

demo: $(VENV)/.for-demo
	mkdir -p build
	$(BIN)/mtreg fit dataset:demo -o build/demo.mtr --report build/demo.html
	$(BIN)/mtreg predict build/demo.mtr dataset:demo -o build/demo.csv
	head -n 4 build/demo.csv

# scikit-learn skips its array API check without SCIPY_ARRAY_API.
test: $(VENV)/.for-tests
	SCIPY_ARRAY_API=1 OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
		$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

check: $(VENV)/.for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check uv

$(VENV)/.for-demo: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

$(VENV)/.for-tests: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable '.[dask]' --group test --group lint
	touch $@
