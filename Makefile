PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test lint bench detector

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
	for name in flows sweep tables learning packets tuning paths; do $(BIN)/python -m benchmarks.$$name || exit; done

# Rebuilds the bundled detector from the public captures.
QWARDEN_DATA ?= ../shared/data
CAPTURES := $(QWARDEN_DATA)/captures
DETECTOR := hidden=96 latent=48 episodes=200 false_alarm_cost=10 trees=0 lookout=0 disguises=0 \
	variety=0 novelty=16 rare_is_novel=true unknown_alarms=0.0002
detector: $(READY)
	mkdir -p build
	$(BIN)/qwarden augment $(CAPTURES)/attack $(CAPTURES)/benign --labels $(CAPTURES)/labels.csv \
		--output build/training.parquet
	$(BIN)/qwarden train build/training.parquet --output src/qwarden/detectors/bundled.qw \
		--false-alarms 0.04 $(addprefix --set ,$(DETECTOR))

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,cluster,atari]'
	touch $@
