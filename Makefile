PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# uv installs in seconds. Compiling here spares every later process that work.
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python
LOWEST := $(VENV)/lowest
INSTALL_LOWEST := $(BIN)/uv pip install --quiet --python $(LOWEST)/bin/python
# scikit-learn skips its array API check without SCIPY_ARRAY_API.
TEST_ENV := SCIPY_ARRAY_API=1 OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
# Old matplotlib and scikit-learn make calls that today's pyparsing and pytest deprecate.
OLD_CALLS := -W ignore::pyparsing.PyparsingDeprecationWarning -W ignore::pytest.PytestRemovedIn10Warning
TEST_FLAGS ?= --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: demo test test-lowest check docs

demo: $(VENV)/.for-demo
	mkdir -p build
	$(BIN)/mtreg fit dataset:demo -o build/demo.mtr --report build/demo.html
	$(BIN)/mtreg predict build/demo.mtr dataset:demo -o build/demo.csv
	head -n 4 build/demo.csv

test: $(VENV)/.for-tests
	$(TEST_ENV) $(BIN)/pytest $(TEST_FLAGS) $(TESTS)

# The same tests on the lowest declared version of each dependency. The tools may not raise those.
test-lowest: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(INSTALL_LOWEST) --resolution lowest-direct --all-extras --requirements pyproject.toml
	$(BIN)/uv pip freeze --quiet --python $(LOWEST)/bin/python > $(LOWEST)/versions.txt
	$(INSTALL_LOWEST) --constraints $(LOWEST)/versions.txt --editable . --group test
	$(TEST_ENV) $(LOWEST)/bin/pytest $(OLD_CALLS) $(TEST_FLAGS) $(TESTS)

check: $(VENV)/.for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.for-docs
	$(BIN)/zensical build --strict --clean
	@echo "The manual is in build/manual. To search it, run: $(BIN)/zensical serve"

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check uv

$(VENV)/.for-demo: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

$(VENV)/.for-docs: pyproject.toml | $(BIN)/uv
	$(INSTALL) --group docs --group lint
	touch $@

$(VENV)/.for-tests: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable '.[dask]' --group test --group lint
	touch $@
