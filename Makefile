PYTHON ?= python3
BIN := .venv/bin
AGENTS := .cache/agents
OLD_CODEX := .cache/old-codex
ARROW := .cache/arrow
NPM_INSTALL := npm install --no-audit --no-fund --no-package-lock --loglevel=error

.PHONY: demo test lint test-browser test-arrow test-install test-agents test-openclaw
.PHONY: agents bench bench-agents soak notebooks tables screenshots

# These are no turns of the user's, so they get a history of their own.
bench bench-agents soak notebooks screenshots: export XDG_STATE_HOME = $(CURDIR)/.cache/state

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

# Needs Node.js 26. Installs the real CLIs (about 5 GB) into $(AGENTS).
test-agents: agents $(OLD_CODEX)/node_modules
	tests/real_agents/isolated.sh $(BIN)/pytest -q -n 3 tests/real_agents

# Not in CI, for its size.
test-openclaw: agents
	$(NPM_INSTALL) --prefix .cache/openclaw openclaw@2026.9.6
	tests/real_agents/isolated.sh $(BIN)/pytest -q tests/openclaw

# Node.js is linked in, as the folder that it is installed in may hold a person's own agents.
agents: .venv/test.done $(AGENTS)/package.json
	@node -e 'if (parseInt(process.versions.node) < 26) throw "The agents need Node.js 26 or later."'
	ln -sf "$$(node -p process.execPath)" $(AGENTS)/node_modules/.bin/node
	tests/real_agents/install_python_agents.sh $(BIN)/uv $(AGENTS)/python

# Needs Chromium and micromamba. It installs what is committed.
test-install: .venv/test.done
	$(BIN)/pytest -q tests/install

# pyarrow changes how pandas keeps all text, so the tests run again in an environment that has it.
test-arrow: $(ARROW)/done
	$(ARROW)/bin/pytest -q -n 3
	$(ARROW)/bin/pytest -q tests/arrow

# Needs Node.js 26, Chromium, and micromamba or Python 3.14. Installs the peers into .cache/peers.
bench: .venv/test.done
	$(BIN)/python -m compileall -q acp_magic benchmarks
	$(BIN)/python -m benchmarks.peer_clients
	tests/real_agents/isolated.sh $(BIN)/python -m benchmarks.peers
	for name in turns cards screen evaluation features workspaces scoring mining context growth coverage; do \
		ACP_MAGIC_PATH= $(BIN)/python -m benchmarks.$$name || exit; echo; done
	$(MAKE) bench-agents

soak: .venv/test.done
	ACP_MAGIC_PATH= $(BIN)/python -m benchmarks.soak

bench-agents: agents
	tests/real_agents/isolated.sh $(BIN)/python -m benchmarks.real_agents

# Runs the notebooks again, to refresh the outputs that they are committed with.
notebooks: .venv/test.done
	rm -rf .cache/state
	ACP_MAGIC_PATH= $(BIN)/jupyter nbconvert --execute --inplace \
		--ExecutePreprocessor.record_timing=False notebooks/*.ipynb

tables: .venv/test.done
	$(BIN)/python -m docs.tables

screenshots: .venv/test.done
	ACP_MAGIC_PATH= PYTHONPATH=. $(BIN)/python docs/screenshots.py

# $(call require_python,PROGRAM,ADVICE)
require_python = $1 -c 'import sys; sys.exit(sys.version_info < (3, 15) and \
	"acp-magic needs Python 3.15 or later, and $1 is older. $2")'

$(BIN)/python:
	@$(call require_python,$(PYTHON),Try: make PYTHON=python3.15)
	$(PYTHON) -m venv .venv

EXTRAS_demo := lab,plot,kernel

.venv/%.done: pyproject.toml | $(BIN)/python
	@$(call require_python,$(BIN)/python,Remove .venv and run make again.)
	$(BIN)/python -m pip install --quiet --editable '.[$(or $(EXTRAS_$*),$*)]'
	touch $@

$(AGENTS)/package.json: tests/real_agents/package.json
	mkdir -p $(AGENTS)
	cp $< $@
	$(NPM_INSTALL) --prefix $(AGENTS) || { rm $@; false; }

# A version that drops our hook without a word.
$(OLD_CODEX)/node_modules:
	$(NPM_INSTALL) --prefix $(@D) @openai/codex@0.118.0

$(ARROW)/done: pyproject.toml | .venv/test.done
	$(BIN)/python -m venv --clear $(@D)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(@D) 'pyarrow>=27' --editable '.[test]'
	touch $@
