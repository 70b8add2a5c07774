PYTHON ?= python3
VENV ?= .venv
SEEDS ?=
DRAWING ?=
ARGS ?=
STUDY ?=
FOLDER ?=
FAULTS ?= 50
AGAINST ?= e9cb484

PY = $(VENV)/bin/python
FLOORS = $(VENV)-floors/bin/python
OLD_JAX = $(VENV)/jax-0.4.31
PARALLEL = -n auto --maxprocesses 4 --dist loadfile
EXPERIMENTS = paper figure1 figure2 figure3 figure4 figure5 table1 table2 masks audit regression league tuned
WITH_RECORDINGS = paper figure5 league
# Through the environment, so that the shell takes any file name as it is.
export GIL_DRAWING := $(value DRAWING)
SEED_AXIS = $(if $(SEEDS),"seed=range($(SEEDS))")
DRAWING_AXIS = $(if $(and $(GIL_DRAWING),$(filter $@,$(WITH_RECORDINGS))),"data.path=$$GIL_DRAWING")
export GIL_FOLDER := $(value FOLDER)
unexport DRAWING FOLDER

.PHONY: help run test quick-test floors lint faults peers dysts-check bench fit-bench scoreboards gpu-check tensorboard $(EXPERIMENTS)

help:
	@echo "make run            a first answer: the data that the paper's two models need, in about a minute"
	@echo "make paper          the paper's 120 runs and its drawing: Figures 1 to 5, Tables 1 and 2"
	@echo "make figure1        one of them, training only what it lacks; also figure2 to figure5, table1, table2"
	@echo "make masks          the random-mask comparison that the paper omits"
	@echo "make audit          the stated models beside other readings of the paper, five seeds"
	@echo "make regression     the second study: a two-layer network with enough data, and without"
	@echo "make league         the points that each model needs on 40 data, then its stored file and page: hours"
	@echo "make tuned          the paper's two models, tuned alike"
	@echo "  SEEDS=5           seeds 0 to 4"
	@echo "  DRAWING=file      your recordings, for paper, figure5 and league"
	@echo "  ARGS='k=v ...'    any other settings"
	@echo "make tensorboard    dashboards of every study, or of STUDY=paper"
	@echo "make test           the tests"
	@echo "make quick-test     the tests that are not marked slow, in under a minute"
	@echo "make floors         the tests, on the oldest version of each library that pyproject.toml allows"
	@echo "make lint           ruff and mypy"
	@echo "make faults         kill a sweep at 50 random moments, and compare its results"
	@echo "make peers          our baselines and models beside other libraries and published results"
	@echo "make dysts-check    follow every system of the dysts catalogue once"
	@echo "make bench          speed beside PyTorch, torch.compile, JAX and the commits AGAINST"
	@echo "make fit-bench      what recipe=fit achieves under noise and against other solvers"
	@echo "make scoreboards    Silverbox, Cascaded Tanks and EMPS, from the published files in FOLDER=..."
	@echo "make gpu-check      the GPU engine against PyTorch, then its speed; needs no network"

$(PY):
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run $(VENV)/.dev $(VENV)/.bench $(VENV)/.peers $(VENV)/.dysts: $(VENV)/.%: pyproject.toml constraints.txt | $(PY)
	@echo "Installing into $(VENV); the first time takes a few minutes."
	@$(PY) -m pip install --quiet --disable-pip-version-check -c constraints.txt -e ".$(if $(filter run,$*),,[$*])"
	@touch $@

run: $(VENV)/.run
	@$(PY) -m gil_lightning -m experiment=quick $(SEED_AXIS) $(ARGS)

$(EXPERIMENTS): $(VENV)/.run
	@$(PY) -m gil_lightning -m experiment=$@ $(SEED_AXIS) $(DRAWING_AXIS) $(ARGS)
	@$(if $(filter league,$@$(SEEDS)$(ARGS)),$(PY) -m benchmarks.league multirun/league)

tensorboard: $(VENV)/.run
	$(PY) -m tensorboard.main --logdir "multirun/$(STUDY)" $(ARGS)

test: $(VENV)/.dev
	$(PY) -m pytest $(PARALLEL) $(ARGS)

quick-test: $(VENV)/.dev
	$(PY) -m pytest $(PARALLEL) -m "not slow" $(ARGS)

# uv picks the versions; pip installs them, so that its settings apply as for any other target.
floors:
	$(PYTHON) -m venv $(VENV)-floors
	$(FLOORS) -m pip install --quiet uv
	$(FLOORS) -m uv pip compile --quiet --resolution lowest-direct --no-deps pyproject.toml -o $(VENV)-floors/floors.txt
	$(FLOORS) -m pip install --quiet -c $(VENV)-floors/floors.txt -e ".[dev]"
	$(FLOORS) -m pytest $(PARALLEL) $(ARGS)

lint: $(VENV)/.dev
	$(PY) -m ruff check .
	$(PY) -m ruff format --check .
	$(PY) -m mypy

faults: $(VENV)/.dev
	GIL_FAULTS=$(FAULTS) $(PY) -m pytest -s tests/test_faults.py tests/test_slurm.py

peers: $(VENV)/.dev $(VENV)/.peers
	GIL_PEERS=1 $(PY) -m pytest -s tests/test_peers.py tests/test_peer_networks.py $(ARGS)

dysts-check: $(VENV)/.dev
	GIL_DYSTS=all $(PY) -m pytest tests/test_systems.py -k stays_bounded

# This JAX is often faster on a CPU than the newest.
$(OLD_JAX): | $(PY)
	$(PY) -m pip install --quiet --no-deps --target $@ jax==0.4.31 jaxlib==0.4.31

bench: $(VENV)/.bench $(OLD_JAX)
	$(PY) -m benchmarks --jax $(OLD_JAX) $(AGAINST:%=--against %) $(ARGS)

fit-bench: $(VENV)/.run
	@$(PY) -m benchmarks.fit $(ARGS)

scoreboards: $(VENV)/.run
	@$(PY) -m benchmarks.scoreboards "$${GIL_FOLDER:?Give FOLDER=..., with the files from nonlinearbenchmark.org}" $(ARGS)

# It installs nothing, so that it works without a network.
gpu-check:
	NUMBA_CACHE_DIR=.numba_cache $(if $(wildcard $(PY)),$(PY),$(PYTHON)) -m benchmarks.gpu $(ARGS)
