# Each target is a thin call of the CLI. ARGS passes any other option, as in ARGS="--fresh --jobs 4".
PYTHON ?= python3
BIN := .venv/bin
CLI := $(BIN)/tvm-repro

quote = '$(subst ','\'',$(1))'
option = $(if $(value $(2)),$(1) $(call quote,$(value $(2))))
each = $(foreach word,$(value $(2)),$(1) $(call quote,$(word)))
SHARED = $(call option,--sandbox,SANDBOX) $(call option,--repo,REPO) $(ARGS)
TVMS = $(call each,--tvm,TVM) $(call option,--patch,PATCH)
ISSUES = $(or $(call each,,ISSUE),$(error Name an issue, as in: make $@ ISSUE=20260))

.PHONY: repro matrix triage review bisect watch images setup test lint bench lock
.DEFAULT_GOAL := setup

repro: setup
	@$(CLI) run $(ISSUES) $(TVMS) $(SHARED)

matrix: setup
	@$(CLI) run $(TVMS) $(SHARED)

triage: setup
	@$(CLI) triage $(ISSUES) $(SHARED)

review: setup
	@$(CLI) review $(or $(call each,,CHANGE),$(error Name a change, as in: make review CHANGE=pr:20091)) $(SHARED)

bisect: setup
	@$(CLI) bisect $(ISSUES) $(call option,--old,OLD) $(call option,--new,NEW) $(SHARED)

watch: setup
	@$(CLI) watch $(SHARED)

images: setup
	@$(CLI) images $(call each,--tvm,TVM) $(SHARED)

setup: .venv/requirements.done

test: .venv/requirements-dev.done
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/requirements-dev.done
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/requirements-dev.done
	@$(BIN)/python -m benchmarks $(ARGS)

LOCK = $(BIN)/uv pip compile pyproject.toml -q --universal --python-version 3.11 --generate-hashes --no-header --no-annotate
lock: setup
	$(LOCK) -o requirements.lock
	$(LOCK) -o requirements-dev.lock -c requirements.lock --all-extras --group dev

.venv/%.done: %.lock pyproject.toml
	@$(PYTHON) scripts/make_venv.py $<
	@touch $@
