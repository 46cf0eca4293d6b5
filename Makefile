PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test lint bench detector constraints

demo: $(READY)
	$(BIN)/qwarden demo

test: $(READY)
	OMP_NUM_THREADS=1 PJRT_NPROC=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)
	for name in flows tables learning packets tuning paths; do $(BIN)/python -m benchmarks.$$name || exit; done

# Rebuilds the bundled detector from the public captures.
QWARDEN_DATA ?= ../shared/data
detector: $(READY)
	$(BIN)/python -m qwarden.studies.bundled $(QWARDEN_DATA) src/qwarden/detectors/bundled.qw

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,cluster,atari]'
	touch $@
