PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
DEMO := --task nci --data starter --workspace runs/demo
# Two processes share the tests, and each keeps torch to one thread. They keep bytecode for the commands they start.
PYTEST := OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses 2 --dist worksteal

.PHONY: install demo test test-slow test-all lint servers

# The tests use every extra, and mypy reads their types. This install serves the demo too.
install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[all,dev]'
	touch $@ .venv/.installed-local

.venv/.installed-local: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[local]'
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

demo: .venv/.installed-local
	$(BIN)/harness run $(DEMO) --model hf:HuggingFaceTB/SmolLM2-135M-Instruct --samples 3 --shots 5
	$(BIN)/harness report --workspace runs/demo --output runs/demo/report

test: install
	$(PYTEST) -m 'not slow'

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs micromamba, for the real servers and an old SQLite.
servers: install
	scripts/llama_server.sh
	scripts/old_sqlite.sh
	scripts/caddy.sh
	scripts/argilla_server.sh install

test-slow: servers
	$(PYTEST) -m slow

test-all: test test-slow
