PYTHON ?= python3
DATA ?= ../shared/data
BIN := .venv/bin
SLICER ?= Slicer
EXTENSION ?= $(CURDIR)
MODULES := MaxFlowSeg SliceInterp PhaseFilter
SOURCES := PYTHONPATH=Libs:MaxFlowSeg:SliceInterp:PhaseFilter:Testing:Training
DESKTOP = "$(SLICER)" --no-splash --testing --additional-module-paths $(foreach module,$(MODULES),"$(EXTENSION)/$(module)") --python-script
BENCH := $(SOURCES) $(BIN)/python Testing/Benchmarks
# What the wheels of Qt and VTK load from the system, even offscreen.
DEBIAN := fonts-dejavu-core libdbus-1-3 libegl1 libfontconfig1 libgl1 libglib2.0-0 libxkbcommon0

.PHONY: demo test lint benchmarks extension prior fits smoke pictures icons system-libraries

demo: .venv/base
	$(BIN)/python docs/demo.py build/demo

test: .venv/test system-libraries
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: .venv/test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(SOURCES) $(BIN)/lint-imports

benchmarks: .venv/benchmarks
	$(BENCH)/interfaces.py
	for job in solver seeded; do $(BENCH)/score.py $$job --data $(DATA) || exit; done
	for kind in stored loose oblique; do $(BENCH)/score.py seeded --test --strokes $$kind --data $(DATA) || exit; done
	$(BENCH)/score.py corrections --test --strokes loose --data $(DATA)
	$(BENCH)/speed.py
	$(BENCH)/guidance.py --data $(DATA) shapes
	$(BENCH)/guidance.py --data $(DATA) --test uncertainty refinement one_label
	$(BENCH)/effect.py $(DATA)/seeded/abdomen_ct_512
	for job in interpolation filling fine_filling large; do $(BENCH)/thick_slices.py $$job --data $(DATA) || exit; done
	for job in phase methods thick brain large; do $(BENCH)/phase.py $$job --data $(DATA) || exit; done
	for job in stages peer anatomies; do $(BENCH)/atlas.py $$job --data $(DATA) || exit; done
	for job in shipped left_out rescan changed absent alone; do $(BENCH)/cord.py $$job --data $(DATA) || exit; done
	$(BENCH)/contrast.py inversion --data $(DATA)

extension:
	$(PYTHON) Packaging/archives.py dist

prior: .venv/training
	$(SOURCES) $(BIN)/python -m stroke_prior --data $(DATA)

fits: .venv/training
	for fit in slice_gates filling_weights default_cord; do $(SOURCES) $(BIN)/python -m $$fit --data $(DATA) || exit; done

smoke:
	$(DESKTOP) "$(CURDIR)/Testing/desktop/smoke.py"

pictures:
	$(DESKTOP) "$(CURDIR)/Testing/desktop/pictures.py"

icons: .venv/test
	$(SOURCES) $(BIN)/python Packaging/icons.py

system-libraries: .venv/test
	@$(BIN)/python -c "import slicer, PySide6.QtWidgets" 2>/dev/null && [ -d /usr/share/fonts -o ! -f /etc/debian_version ] || \
	if [ "$$(id -u)" = 0 ]; then apt-get update -qq && apt-get install -qq -y --no-install-recommends $(DEBIAN); \
	else echo "The tests need these Debian packages, or their equivalents: $(DEBIAN)"; exit 1; fi

.venv/base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/test .venv/benchmarks .venv/training: .venv/base
	$(BIN)/python -m pip install --quiet --editable ".[$(@F)]"
	touch $@
