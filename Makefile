PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow test-lowest test-highest lint

demo: .venv/installed
	$(BIN)/ri-stream demo
	@echo "To have the command ri-stream in this shell: . $(BIN)/activate"

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow"

test-slow: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m slow

# The demo and the quick tests on $(PYTHON), with the lowest or the highest versions of our
# dependencies that pyproject.toml allows.
test-lowest: RESOLUTION := lowest-direct
test-highest: RESOLUTION := highest
test-lowest test-highest: test-%: .venv/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(PYTHON) .venv-$*
	$(BIN)/uv pip install --quiet --python .venv-$* --resolution $(RESOLUTION) \
		--requirements pyproject.toml --extra test --editable .
	.venv-$*/bin/ri-stream demo
	.venv-$*/bin/pytest --numprocesses 2 --dist loadfile -m "not slow" $$(cat tests/quick.txt)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "ri-stream needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ .venv/installed
