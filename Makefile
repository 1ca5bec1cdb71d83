PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint api docs install-test

demo: $(VENV)/installed
	$(BIN)/bayesift evaluate --example wine --report wine.html

test: install-test
	$(BIN)/pytest -n auto --dist loadfile

lint: install-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

api: install-test
	$(BIN)/python tools/api.py

docs: $(VENV)/installed-docs
	$(BIN)/mkdocs build --strict

install-test: $(VENV)/installed-test

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/installed-docs: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[docs]"
	touch $@ $(VENV)/installed

$(VENV)/installed-test: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[test]"
	touch $@ $(VENV)/installed
