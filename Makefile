PYTHON ?= python3
VENV ?= .venv
# With an empty PINS, pip takes the newest versions that pyproject.toml allows.
PINS ?= pins.txt

BIN := $(VENV)/bin
# In the default editable mode, a stray folder named theory would hide the package.
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check $(PINS:%=--constraint %) \
	--config-settings editable_mode=compat --editable

.PHONY: run test test-slow lint docs figures benchmarks pins

run: $(VENV)/has-mixdyn
	$(BIN)/mixdyn run

test: $(VENV)/has-extra-test
	$(BIN)/pytest -q -n 2 --dist worksteal -m "not slow" $(TESTS)

test-slow: $(VENV)/has-extra-test
	$(BIN)/pytest -q -n 2 --dist worksteal -m slow $(TESTS)

docs: $(VENV)/has-extra-docs
	$(BIN)/python docs/scripts/pages.py
	$(BIN)/zensical build --clean --strict

figures: $(VENV)/has-extra-test
	$(BIN)/python docs/scripts/figures.py

lint: $(VENV)/has-extra-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: $(VENV)/has-extra-test
	for name in $(basename $(notdir $(wildcard benchmarks/bench_*.py))); do \
		$(BIN)/python -m benchmarks.$$name || missed=1; done; \
		$(BIN)/python -m benchmarks.audit && $(BIN)/python -m benchmarks.audit_export && \
		test -z "$$missed"

pins: $(VENV)/has-extra-dev
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --upgrade \
		--prerelease disallow --quiet --no-annotate --custom-compile-command "make pins" --output-file pins.txt

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-mixdyn: pyproject.toml $(PINS) | $(BIN)/pip
	$(INSTALL) .
	touch $@

$(VENV)/has-extra-%: pyproject.toml $(PINS) | $(BIN)/pip
	$(INSTALL) ".[$*]"
	touch $@
