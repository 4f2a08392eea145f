# PYTHON builds .venv. Python 3.11 gets an older Nautilus than 3.12 and later, so `make test` repeats
# the engine tests under OTHER_PYTHON, from across that line.
PYTHON ?= $(shell envs/find-python.sh 3.12 3.13 3.11)
OTHER_PYTHON ?= $(shell envs/find-python.sh $$(.venv/bin/python -V | grep -q ' 3\.11\.' && echo 3.12 3.13 || echo 3.11))
PINS := pyproject.toml envs/constraints.txt
INSTALL := -m pip install --quiet -c envs/constraints.txt -e
# Where Python may not write bytecode, every sample would otherwise compile the package again.
COMPILE := .venv/bin/python -m compileall -q finazsm
# PyneCore rewrites its modules as it imports them, which takes seconds unless that bytecode is kept.
COMPILE_PYNECORE := PYTHONDONTWRITEBYTECODE= .venv/bin/python -c 'import finazsm.engines.peers.pynecore.adapter'
LATEST ?= .venv-latest
NEED_PYTHON = @test -n "$(PYTHON)" || { echo "No Python 3.11 to 3.13 with venv was found. Install one, or set PYTHON." >&2; exit 2; }

.PHONY: smoke test test-latest lint install avx2

smoke: .venv/.base
	$(COMPILE)
	.venv/bin/finazsm campaign --plan smoke

install: .venv/.all
	$(COMPILE)
	$(COMPILE_PYNECORE)

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

test: lint
	.venv/bin/pytest -n 3 --dist worksteal
	@if [ -n "$(OTHER_PYTHON)" ]; then $(MAKE) .venv-other/.dev && .venv-other/bin/pytest -n 3 --dist worksteal -m engine; \
	else echo "The engine tests ran on one Python only. To repeat them, set OTHER_PYTHON."; fi
	.ci/install-smoke

# The engine tests on the newest releases that pyproject.toml allows, as a user without the pins gets them.
test-latest:
	$(NEED_PYTHON)
	"$(PYTHON)" -m venv --clear $(LATEST)
	$(LATEST)/bin/python -m pip install --quiet -e '.[peers]' hypothesis pytest
	$(LATEST)/bin/pytest -m engine

avx2: .venv/bin/python
	envs/build-avx2.sh .venv/bin/python .venv-avx2

.venv/bin/python:
	$(NEED_PYTHON)
	"$(PYTHON)" -m venv .venv

.venv/.base: $(PINS) | .venv/bin/python
	.venv/bin/python $(INSTALL) .
	touch $@

.venv/.all: $(PINS) | .venv/bin/python
	.venv/bin/python $(INSTALL) '.[all]'
	touch $@ .venv/.base

.venv-other/.dev: $(PINS)
	"$(OTHER_PYTHON)" -m venv .venv-other
	.venv-other/bin/python $(INSTALL) . hypothesis pytest pytest-xdist
	touch $@
