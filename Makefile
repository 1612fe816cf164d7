PYTHON ?= python3
DATA ?= ../shared/data
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo test lint pytest test-all bench figures manual

demo: .venv/installed
	$(BIN)/python app.py

test: lint pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: .venv/installed-dev
	$(PYTEST) -m "not slow"

test-all: test
	$(PYTEST) -m slow

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks --data $(DATA)

figures: .venv/installed
	$(BIN)/python -m scripts.figures --data $(DATA)

manual: .venv/installed-dev
	$(BIN)/python -m scripts.reference
	$(BIN)/python -m scripts.screenshot
	$(BIN)/python -m scripts.transcripts --data $(DATA)

.venv/installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BROWSER_SETUP)
	touch $@

.venv/installed-bench: .venv/installed-dev
	$(BIN)/pip install --quiet --editable '.[bench]'
	touch $@

BROWSER_SETUP = test -n "$$CHROMIUM" || command -v chromium || command -v chromium-browser \
	|| command -v google-chrome || $(BIN)/playwright install chromium \
	|| (apt-get update && apt-get install --yes chromium)
