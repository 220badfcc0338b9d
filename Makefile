PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check

demo: .venv/.ready
	$(BIN)/telemend demo

# The tests' networks are too small to gain from threads, which on a busy machine slow them severalfold.
test: .venv/.ready
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

check: .venv/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
