# Every target builds the environment in .venv/ first, if it is missing or out of date.
# Only the tests and the lint install their own tools.
BIN := $(CURDIR)/.venv/bin
READY := .venv/.ready
DEV_READY := .venv/.dev-ready
WORKERS := 2
PYTEST := OMP_NUM_THREADS=1 MKL_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n $(WORKERS) --dist worksteal
# JupyterLab would otherwise ask other sites for news, updates and extensions.
QUIET_LAB := --LabApp.extension_manager=readonly --LabApp.news_url=None \
	--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate
export PATH := $(BIN):$(PATH)
export ORT_DISABLE_TELEMETRY := 1

.PHONY: demo lab test test-slow gallery reference lint environment

demo: $(READY)
	$(BIN)/melbook run train_voice $(ARGS)

lab: $(READY)
	$(BIN)/jupyter lab --ip=127.0.0.1 --LabApp.default_url=/lab/tree/notebooks $(QUIET_LAB) $(ARGS)

test: $(DEV_READY)
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: $(DEV_READY)
	$(PYTEST) -m slow $(ARGS)

gallery: $(READY)
	$(BIN)/python scripts/make_gallery.py $(ARGS)

reference: $(READY)
	$(BIN)/python scripts/make_reference.py

lint: $(DEV_READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/nbstripout --verify notebooks/*.ipynb notebooks/*/*.ipynb

environment: $(READY)

$(READY): environment.yml pyproject.toml scripts/build_environment.sh scripts/build_with_pip.py
	bash scripts/build_environment.sh
	touch $@

$(DEV_READY): $(READY)
	bash scripts/build_environment.sh --dev
	touch $@
