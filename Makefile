PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo install test test-slow test-cluster lint

demo: $(INSTALLED)  ## Race the families on the airline sample
	$(BIN)/seqarena run pipelines/examples/airline.yaml

install: $(INSTALLED)  ## Install everything into .venv

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

test-slow: $(INSTALLED)  ## The whole runs for which CI has no time
	$(BIN)/pytest -m slow

test-cluster: $(INSTALLED)  ## Four Ray nodes, S3 and MLflow on PostgreSQL; see docs/cluster.md
	unshare --map-root-user --net $(BIN)/pytest -m cluster tests/cluster

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Bytecode is compiled now, as every stage and Ray worker would otherwise pay for it out of the user's budget.
$(INSTALLED): pyproject.toml infra/constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "seqarena needs Python 3.11+: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint infra/constraints.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint infra/constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q components pipelines serving seqarena
	touch $@
