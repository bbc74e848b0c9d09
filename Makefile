PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
JARS := $(patsubst %,build/jars/%.stamp,kafka nutch heritrix urlfrontier)

.PHONY: run test lint generate bench chaos soak kubernetes receivers kills bench-sinks

run: .venv/run.stamp
	$(BIN)/harvester demo

# Many tests wait, so there are more processes than cores. Each takes a whole file at a time, in conftest.py's order.
test: .venv/dev.stamp
	$(BIN)/pytest --numprocesses 6 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rewrites docs/options.md, docs/problems.md and the library's typed keywords from the code.
generate: .venv/dev.stamp
	$(BIN)/python -m tests.generated

bench: .venv/bench.stamp
	$(BIN)/python -m benchmarks $(ARGS)

chaos: .venv/bench.stamp .venv/dev.stamp
	$(BIN)/python -m benchmarks.chaos $(ARGS)

soak: .venv/dev.stamp
	$(BIN)/python -m benchmarks.soak $(ARGS)

# This needs etcd, kube-apiserver and kubectl, and fails without them.
kubernetes: .venv/dev.stamp
	CI=true $(BIN)/pytest tests/deploy/apiserver $(ARGS)

# These three need Java 17 and Maven.
receivers: .venv/dev.stamp $(JARS)
	$(BIN)/pytest tests/sinks/receivers $(ARGS)

kills: .venv/dev.stamp build/jars/kafka.stamp
	$(BIN)/python -m benchmarks.sink_kills $(ARGS)

bench-sinks: .venv/dev.stamp $(JARS)
	$(BIN)/python -m benchmarks.sinks $(ARGS)

build/jars/%.stamp: tests/sinks/receivers/pom.xml
	rm -rf build/jars/$*
	mvn --batch-mode --quiet --file $< --activate-profiles $* -DoutputDirectory=$(CURDIR)/build/jars/$* \
		-DincludeScope=runtime org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/run.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	touch $@

# Tests contact nothing but their own servers, so the Redis that they start is found or installed here.
.venv/%.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[$*]'
	$(BIN)/python -c 'from harvester.store.servers.install import server_binary; server_binary(print)'
	touch $@
