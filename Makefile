# `make help` lists the targets. Works with GNU Make 3.81, as on macOS.
# Which notebooks are out of date, and their order, is decided in emolib/study/build.
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.NOTPARALLEL:
.SUFFIXES:
MAKEFLAGS += --no-print-directory

VARIABLES := CORPUS SET N QUICK SCHEDULER EXTERNAL ONLY PYTHON INSTALLED
UNKNOWN := $(filter-out $(VARIABLES),$(foreach v,$(.VARIABLES),$(if $(findstring command,$(origin $v)),$v)))
$(if $(UNKNOWN),$(error unknown variable $(UNKNOWN); change a parameter with SET="name=value", and see `make help`))

unexport CORPUS SET EXTERNAL

# Only the command line selects a study; a variable in the environment does not.
get_argument = $(if $(findstring command,$(origin $1)),$(value $1))
quote_argument = '$(subst ','\'',$(call get_argument,$1))'
PROFILE = EMOLIB_CORPUS=$(call quote_argument,CORPUS) EMOLIB_SET=$(call quote_argument,SET) \
          EMOLIB_QUICK=$(call quote_argument,QUICK) EMOLIB_SCHEDULER=$(call quote_argument,SCHEDULER)

# INSTALLED is a Python that already has emolib[study]: conda's, or the one that `emolib new` wrote to local.mk.
-include local.mk
PY = $(or $(INSTALLED),.venv/bin/python)
STUDY = $(PROFILE) $(PY) -m emolib.study
STAGES := $(sort $(foreach n,$(notdir $(wildcard notebooks/[0-9][0-9]_*.ipynb)),$(firstword $(subst _, ,$n))))

# uv, and any Python that it downloads, are installed in .venv-uv. It trusts the system's certificates, as pip does.
VERSION = $(shell cat .python-version)
UV_PROGRAM = .venv-uv/bin/uv
UV = UV_PYTHON_INSTALL_DIR="$$PWD/.venv-uv/python" $(UV_PROGRAM) --system-certs
CHECK_VERSION = -c 'import sys; sys.exit(not sys.version.startswith("$(VERSION)."))' 2>/dev/null
NO_PYTHON = { echo "emolib needs Python $(VERSION): install it, or give make PYTHON=its/path" >&2; exit 1; }

PYTHON_TARGETS := all quick notebook lab data verify test bench tables model docs $(STAGES)
.PHONY: $(PYTHON_TARGETS) lock clean help
$(PYTHON_TARGETS): $(if $(INSTALLED),,.venv/ready)

all:  ## Every table, figure and notebook, and the report; CORPUS=path runs it on your corpus
	@$(STUDY) all

quick:  ## The same notebooks on a small configuration, into results-quick
	@$(PROFILE) EMOLIB_QUICK=1 $(PY) -m emolib.study all

notebook:  ## One notebook into results-scratch: make notebook N=03 SET="codebook_size=50"
	@$(STUDY) notebook $(call quote_argument,N)

$(STAGES):
	@$(STUDY) stage $@

lab:  ## Open the notebooks in JupyterLab
	$(PROFILE) JUPYTER_PREFER_ENV_PATH=1 $(PY) -m jupyterlab notebooks

data:  ## Download EMO-DB's and CREMA-D's audio (not needed for `make all`)
	@$(STUDY) data

verify:  ## Retrain everything in results-verify, and compare each table with the committed one
	@$(STUDY) verify

test:  ## ruff, mypy, import-linter and pytest, which includes the quick study
	$(PY) -m ruff check .
	$(PY) -m ruff format --check .
	$(PY) -m mypy
	$(PY) -c 'from importlinter.cli import lint_imports_command; lint_imports_command(prog_name="lint-imports")'
	env -u MAKEFLAGS -u MAKELEVEL $(PY) -m pytest -n 2 --dist loadfile

bench: $(UV_PROGRAM)  ## Time us beside the usual libraries (needs `make data`); ONLY="af server" picks rows
	$(UV) pip install --quiet --python $(PY) -c requirements.lock -r benchmarks/requirements.txt
	$(PY) -m benchmarks $(ONLY)

tables:  ## Recompute the committed feature tables in data/ from the audio
	@$(STUDY) tables

model:  ## Rebuild the default model and its card's tables from the audio; EXTERNAL=directory has the other corpora
	@$(STUDY) model $(call quote_argument,EXTERNAL)

docs:  ## Copy the current results into the tables of the README and docs
	@$(STUDY) docs

lock: $(UV_PROGRAM)  ## Pin the latest releases that pyproject.toml allows in requirements.lock
	$(UV) pip compile -q --upgrade pyproject.toml --extra study --group dev --universal --python-version $(VERSION) \
		--no-header --no-annotate -o requirements.lock

clean:  ## Delete every finished stage and cached fit; results and data/checkpoints stay
	rm -rf build

help:  ## This list
	@sed -n 's/^\([a-z]*\):.*## /\1|/p' Makefile | awk -F'|' '{printf "  %-10s%s\n", $$1, $$2}'
	@echo "  01 to $(lastword $(STAGES))  One stage, after those that it needs"

# From /, because pyenv's python3 fails in a directory whose .python-version names a version that it lacks.
$(UV_PROGRAM):
	directory="$$PWD/.venv-uv"; $(if $(PYTHON),$(PYTHON),cd / && python3) -m venv "$$directory"
	.venv-uv/bin/python -m pip install --quiet --disable-pip-version-check 'uv>=0.14'

# An installed Python of this version if there is one, else one that uv downloads. These are two commands because
# uv's search stops at a pyenv shim that fails.
CREATE_VENV = $(UV) venv --quiet --no-project --seed --clear --python $(or $(PYTHON),$(VERSION)) .venv
.venv/ready: requirements.lock pyproject.toml .python-version
	@$(if $(PYTHON),$(PYTHON) $(CHECK_VERSION) || $(NO_PYTHON))
	@test -x $(UV_PROGRAM) || $(MAKE) $(UV_PROGRAM)
	@.venv/bin/python $(CHECK_VERSION) || $(CREATE_VENV) --no-python-downloads 2>/dev/null || \
		$(CREATE_VENV) $(if $(PYTHON),,--managed-python) || $(NO_PYTHON)
	$(UV) pip install --quiet --python .venv/bin/python --compile-bytecode --no-deps -r requirements.lock -e .
	@touch $@
