PYTHON ?= python3
BIN := .venv/bin
AGENTS := .cache/agents
OLDEST := .cache/oldest
PY313 := .cache/py313

.PHONY: demo test lint test-browser test-oldest test-py313 test-install test-agents test-openclaw
.PHONY: agents bench bench-agents soak notebooks tables screenshots

demo: .venv/demo.done
	$(BIN)/jupyter lab $(if $(filter 0,$(shell id -u)),--allow-root) notebooks/01-quick-start.ipynb

test: .venv/test.done
	$(BIN)/pytest -q -n 3
	$(BIN)/pytest -q --nbval --nbval-current-env --nbval-sanitize-with notebooks/nbval.cfg notebooks

lint: .venv/test.done .venv/lint.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Needs Chromium on PATH, or CHROMIUM set to its program.
test-browser: .venv/test.done
	$(BIN)/pytest -q tests/browser

# Needs npm. Installs the real CLIs (about 5 GB) into $(AGENTS).
test-agents: agents
	tests/agents/isolated.sh $(BIN)/pytest -q -n 3 tests/agents

# Not in CI, for its size. It needs the Node that comes with the other agents.
test-openclaw: agents
	PATH="$(CURDIR)/$(AGENTS)/node_modules/.bin:$$PATH" npm install --prefix .cache/openclaw \
		--no-audit --no-fund --no-package-lock --loglevel=error openclaw@2026.9.6
	tests/agents/isolated.sh $(BIN)/pytest -q tests/openclaw

agents: .venv/test.done $(AGENTS)/package.json
	tests/agents/install_python_agents.sh $(BIN)/python $(AGENTS)/python

# Needs Chromium too. It installs what is committed.
test-install: .venv/test.done
	$(BIN)/pytest -q tests/install

# Needs Chromium too: on ipykernel 6 the buttons reach a running cell in another way.
test-oldest: $(OLDEST)/done
	IPYKERNEL_MAJOR=6 $(OLDEST)/bin/pytest -q -n 3
	$(OLDEST)/bin/pytest -q tests/browser -k jupyterlab

# Only this one has pyarrow, so pandas is tested both with it and without.
test-py313: $(PY313)/done
	$(PY313)/bin/pytest -q -n 3
	$(PY313)/bin/pytest -q tests/arrow

# Needs npm and Chromium. Installs the peers into .cache/peers.
bench: .venv/test.done
	$(BIN)/python -m compileall -q acp_magic benchmarks
	$(BIN)/python -m benchmarks.peer_clients
	tests/agents/isolated.sh $(BIN)/python -m benchmarks.peers
	for name in turns screen evaluation features workspaces context growth coverage; do \
		ACP_MAGIC_PATH= $(BIN)/python -m benchmarks.$$name || exit; echo; done
	$(MAKE) bench-agents

soak: .venv/test.done
	ACP_MAGIC_PATH= $(BIN)/python -m benchmarks.soak

bench-agents: agents
	tests/agents/isolated.sh $(BIN)/python -m benchmarks.real_agents

# Runs the notebooks again, to refresh the outputs that they are committed with.
notebooks: .venv/test.done
	ACP_MAGIC_PATH= $(BIN)/jupyter nbconvert --execute --inplace \
		--ExecutePreprocessor.record_timing=False notebooks/*.ipynb

tables: .venv/test.done
	$(BIN)/python -m docs.tables

screenshots: .venv/test.done
	ACP_MAGIC_PATH= PYTHONPATH=. $(BIN)/python docs/screenshots.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"acp-magic needs Python 3.11 or later. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

EXTRAS_demo := lab,plot,kernel

.venv/%.done: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$(or $(EXTRAS_$*),$*)]'
	touch $@

$(AGENTS)/package.json: tests/agents/package.json
	mkdir -p $(AGENTS)
	cp $< $@
	npm install --prefix $(AGENTS) --no-audit --no-fund --no-package-lock --loglevel=error || { rm $@; false; }

# $(call environment,PYTHON_VERSION,UV_ARGUMENTS) makes the target's folder a venv for the tests.
define environment
	python=$$(tests/find_python.sh $1 "$(CURDIR)/.cache/python$1") && "$$python" -m venv --clear $(@D)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(@D) $2 --editable '.[test]'
	$(@D)/bin/python -m compileall -q acp_magic
	touch $@
endef

$(OLDEST)/done: pyproject.toml tests/floors.py | .venv/test.done
	mkdir -p .cache
	$(BIN)/python -m tests.floors >.cache/floors.txt
	$(call environment,3.11,--constraints .cache/floors.txt)

$(PY313)/done: pyproject.toml | .venv/test.done
	$(call environment,3.13,pyarrow)
