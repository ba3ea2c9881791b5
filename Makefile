PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready

# Tests start many processes, and each would compile torch afresh.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-lowest lint install models lock

demo: $(READY)
	$(BIN)/aspects-db demo

# Many tests wait for a server, so two cores keep three workers busy. By default, xdist would leave
# the files with the fewest tests for last, and those are the slowest.
SIDE_BY_SIDE := -n 3 --dist loadfile --no-loadscope-reorder

# Side by side, the numerical libraries' own threads would only wait for each other.
test test-lowest: export OMP_NUM_THREADS = 1

test: $(READY)
	$(BIN)/pytest $(SIDE_BY_SIDE)

# The same tests, with each dependency at the lowest version that pyproject.toml allows.
LOWEST ?= $(VENV)/lowest
test-lowest: $(READY)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile --quiet --python $(LOWEST) --resolution lowest-direct --all-extras \
		pyproject.toml -o $(LOWEST)/lowest.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST) -r $(LOWEST)/lowest.txt --group dev
	$(BIN)/uv pip install --quiet --python $(LOWEST) --no-deps --no-build-isolation --editable .
	$(LOWEST)/bin/pytest $(SIDE_BY_SIDE) $(TESTS)

lint: models
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p aspects_db
	$(BIN)/lint-imports

install: $(READY)

models: $(VENV)/.models

# Without compiled bytecode, Prefect starts several times more slowly.
$(READY): pyproject.toml requirements.lock
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint requirements.lock uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements.lock
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --no-build-isolation --editable .
	touch $@

$(VENV)/.models: $(READY) requirements-models.lock
	$(BIN)/python -m pip install --quiet --no-deps --no-compile -r requirements-models.lock
	touch $@

COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-annotate \
	--custom-compile-command "make lock" --group dev --extra postgres --extra s3 --extra dask \
	pyproject.toml

PLATFORMS := x86_64-apple-darwin aarch64-apple-darwin x86_64-manylinux_2_28 aarch64-manylinux_2_28

lock:
	$(COMPILE) --extra models -o requirements-models.lock
	$(COMPILE) --constraint requirements-models.lock -o requirements.lock
# No platform may need a compiler. jsonpath-rw and odfpy have no wheel, but are pure Python.
	for platform in $(PLATFORMS); do \
		$(BIN)/uv pip install --quiet --dry-run --reinstall --python $(BIN)/python --no-deps \
			--python-platform $$platform --only-binary :all: --no-binary jsonpath-rw,odfpy \
			-r requirements.lock || exit; \
	done
