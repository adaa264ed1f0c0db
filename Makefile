# Each target sets up what it needs in .venv. Name another interpreter with BASE_PYTHON=python3.12.
BASE_PYTHON ?= python3
VENV ?= .venv
PYTHON = $(VENV)/bin/python

.PHONY: demo test lint
.DEFAULT_GOAL := demo

demo: $(VENV)/.plain
	$(VENV)/bin/parsearch run --example breast_cancer --out parsearch-run-demo

test: $(VENV)/.test
	$(PYTHON) -m pytest -n auto --dist loadfile -q

lint: $(VENV)/.lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

$(PYTHON):
	$(BASE_PYTHON) -m venv $(VENV)

$(VENV)/.plain: pyproject.toml | $(PYTHON)
	$(PYTHON) -m pip install --quiet --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(PYTHON)
	$(PYTHON) -m pip install --quiet --editable ".[$*]"
	touch $@

-include */targets.mk
