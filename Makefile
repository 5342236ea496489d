PYTHON ?= python3
CONDA ?= micromamba
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
UV := build/uv/bin/uv
INSTALL := $(UV) pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt
COMPILE := $(UV) pip compile --quiet --upgrade --no-header --no-annotate pyproject.toml
BLENDER := $(BIN)/python -m livetee.synth.blender_environment
SOURCE_DIRECTORIES := $(shell find src/livetee flows tasks registry monitoring -type d -not -name __pycache__)
# Installs the Debian packages $(1) as root, and otherwise prints the reason $(2) and the command.
install_packages = if [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
	  apt-get update -qq && apt-get install -y -qq $(1) >/dev/null; \
	else echo "$(2). Run: sudo apt-get install $(1)"; exit 1; fi

.PHONY: setup demo test weights constraints

demo: setup
	@$(BIN)/livetee onboard designs/dune-sunrise.png --material foil

test: setup .venv/programs
	@{ command -v chromium || command -v chromium-browser || command -v google-chrome; } >/dev/null || \
	  $(call install_packages,chromium,The tests need Chromium)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest --numprocesses 2 --dist worksteal

# Trains the shipped models from scratch and copies them into the package.
# The template networks and the garment network also train on build/weights/artwork/, if it exists.
weights: setup
	$(BIN)/livetee init build/weights
	cd build/weights && livetee models tracker --preset full --from-scratch
	cp build/weights/models/trackers/template/export/*.onnx src/livetee/template_weights/
	$(BIN)/python -c "from livetee.prints.base_print import *; Image.fromarray(draw_base_print()).save('build/base.png')"
	cd build/weights && livetee print add ../base.png --name shipped --preset full --from-scratch
	cp build/weights/models/prints/shipped/export/* src/livetee/weights/
	cd build/weights && livetee models mockups --preset full
	cp build/weights/models/mockups/surface/export/*.onnx src/livetee/mockup_weights/
	cd build/weights && livetee models garments --preset full
	cp build/weights/models/garments/full/trained/garment.onnx src/livetee/mockup_weights/

# Pins the latest releases that resolve together.
constraints: $(UV)
	$(COMPILE) --all-extras -o constraints.txt
	$(COMPILE) --extra blender --python-version 3.13 -o constraints-blender.txt

setup: .venv/linked
	@$(BLENDER) -c pass
	@$(BLENDER) -c "import bpy, os; os._exit(0)" 2>/dev/null || { \
	  libraries=$$($(BIN)/python -c "from livetee.synth.blender_jobs import LIBRARIES; print(LIBRARIES)"); \
	  $(call install_packages,$$libraries,Blender needs system libraries); }

# Any Python can install uv. It runs outside the checkout, where .python-version cannot break a pyenv shim.
$(UV):
	cd / && $(PYTHON) -m venv "$(CURDIR)/build/uv"
	build/uv/bin/pip install --quiet uv

# uv finds the Python of .python-version, or downloads it.
.venv/installed: .python-version pyproject.toml constraints.txt | $(UV)
	$(BIN)/python -V 2>/dev/null | grep -qF " $$(cat .python-version)." || $(UV) venv --quiet --clear --seed .venv
	$(INSTALL) --editable '.[live,pipeline,dev]'
	@touch $@

# The tests use real servers.
.venv/programs: | .venv/installed
	@command -v $(CONDA) >/dev/null || { echo "The tests need micromamba, or CONDA=conda"; exit 1; }
	$(CONDA) create --quiet --yes --prefix $(CURDIR)/$@ --override-channels --channel conda-forge \
	  docker-compose postgresql prometheus seaweedfs

# The strict mode links each file, which lets mypy follow the top-level directories. A new file needs a new link.
.venv/linked: .venv/installed $(SOURCE_DIRECTORIES) | $(UV)
	$(INSTALL) --reinstall --no-deps --editable . --config-settings editable_mode=strict
	@touch $@
