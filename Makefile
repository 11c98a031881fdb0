PYTHON ?= python3
BIN := .venv/bin
AGENTS := .cache/agents

.PHONY: test-openclaw tables agents bench-agents demo test lint test-browser test-agents test-install test-ipykernel6 bench notebooks screenshots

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

# The buttons reach a running cell in another way there.
test-ipykernel6: .venv/test.done .cache/ipykernel6
	PYTHONPATH=$(CURDIR)/.cache/ipykernel6 IPYKERNEL_MAJOR=6 \
		$(BIN)/pytest -q tests/test_live.py tests/browser

bench: .venv/test.done
	$(BIN)/python -m compileall -q acp_magic benchmarks
	for name in turns evaluation workspaces context coverage; do \
		ACP_MAGIC_PATH= $(BIN)/python -m benchmarks.$$name || exit; echo; done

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

.cache/ipykernel6: | .venv/test.done
	$(BIN)/python -m pip install --quiet --no-deps --target $@ 'ipykernel==6.29.5' nest-asyncio
