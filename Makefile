PYTHON ?= python3
BIN := .venv/bin
INSTALL := -m pip install --quiet --disable-pip-version-check

.PHONY: install demo test lint bench reference clean

install: .venv/.installed

demo: .venv/.installed
ifdef URL
	$(BIN)/sponge crawl "$$URL"
else
	$(BIN)/python demo/run.py
endif

# Most tests wait on servers and clocks, so they run on more processes than there are cores.
test: lint .venv-replay/.installed
	$(BIN)/pytest --numprocesses 4 --dist worksteal --quiet

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed .venv-bench/.installed
	$(BIN)/python benchmarks/crawling.py $(ARGS)

reference: .venv/.installed
	$(BIN)/python -m spongescrapy.job.reference > docs/reference.md

clean:
	rm -rf .venv .venv-replay .venv-bench build dist *.egg-info .*_cache

.venv/.installed: setup.py
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python $(INSTALL) --editable .
	touch $@

.venv/.installed-dev: setup.py
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python $(INSTALL) --editable '.[dev]'
	touch $@ .venv/.installed

.venv-replay/.installed: tests/replay-requirements.txt
	$(PYTHON) -m venv .venv-replay
	.venv-replay/bin/python $(INSTALL) --requirement $<
	touch $@

.venv-bench/.installed:
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python $(INSTALL) 'crawlee[parsel]'
	touch $@
