PYTHON ?= python3
PYTHON310 ?= python3.10
PYTEST = -m pytest -q --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: install demo test test-fast test-slow test-onedl test-oldest bench results lint

install: .venv/installed

demo: install
	.venv/bin/mad-mm demo

test: install
	.venv/bin/python $(PYTEST)

test-fast: install
	.venv/bin/python -m pytest -q $(addprefix tests/,nn formats datasets evaluation config)

test-slow: install
	.venv/bin/python $(PYTEST) -m slow

test-onedl: .venv-onedl/installed
	.venv-onedl/bin/python $(PYTEST)

test-oldest: .venv-oldest/installed
	.venv-oldest/bin/python $(PYTEST)

bench: install
	KINETO_LOG_LEVEL=6 .venv/bin/python -m benchmarks.run

results: install
	.venv/bin/python docs/results/page.py

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache

.venv/installed: requirements/default.txt
.venv-onedl/installed: requirements/onedl.txt
.venv-oldest/installed: requirements/oldest.txt
.venv-oldest/installed: PYTHON = $(PYTHON310)

# torch goes first and with its dependencies, because its GPU libraries vary with the platform.
%/installed: pyproject.toml setup.py
	$(PYTHON) -m venv $*
	$*/bin/pip install --quiet --constraint $(filter %.txt,$^) torch
	$*/bin/pip install --quiet --no-deps --requirement $(filter %.txt,$^)
	$*/bin/pip install --quiet --no-deps --editable .
	touch $@
