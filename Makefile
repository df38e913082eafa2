PYTHON_VERSION := $(shell cat .python-version)
UV := $(shell command -v uv || echo .tools/bin/uv)
BIN := .venv/bin

.PHONY: install demo bench test test-cluster lint check-wheel lock

install: .venv/installed

demo: install
	$(BIN)/optmatch demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-cluster: install
	bash .ci/install-services
	OPTMATCH_TEST_CLUSTER=1 $(BIN)/pytest tests/cluster

bench: install
	$(BIN)/python -m benchmarks.scale

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-wheel: install
	UV=$(abspath $(UV)) bash .ci/check-wheel

lock: | $(UV)
	$(UV) pip compile --quiet --universal --upgrade --python $(PYTHON_VERSION) --all-extras --group dev \
		--no-header --no-annotate pyproject.toml --output-file requirements.txt

# uv finds or downloads the interpreter. Bytecode is compiled here because it halves start-up time.
.venv/installed: pyproject.toml requirements.txt | $(UV)
	@$(UV) venv --quiet --allow-existing --python $(PYTHON_VERSION) .venv || { \
		echo "Python $(PYTHON_VERSION) is required, and uv could not find or download it." \
			"Install it from python.org or with your package manager, then run make again." >&2; \
		exit 1; }
	$(UV) pip install --quiet --python .venv --compile-bytecode --requirements requirements.txt
	$(UV) pip install --quiet --python .venv --no-deps --editable .
	@touch $@

.tools/bin/uv:
	python3 -m venv .tools
	.tools/bin/pip install --quiet uv
