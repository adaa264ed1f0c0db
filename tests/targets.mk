# The tests on the oldest and on the newest of everything that pyproject.toml allows, each in a new environment.
# uv fetches a Python that is missing. Either variable may also be the path of an interpreter.
OLDEST_PYTHON ?= 3.11
NEWEST_PYTHON ?= 3.15

.PHONY: test-oldest test-newest

test-oldest: VERSIONS = --resolution lowest-direct
test-oldest: INTERPRETER = $(OLDEST_PYTHON)
test-newest: INTERPRETER = $(NEWEST_PYTHON)

test-oldest test-newest: test-%: | $(PYTHON)
	$(PYTHON) -m pip install --quiet uv
	$(PYTHON) -m uv venv --quiet --clear --python $(INTERPRETER) $(VENV)-$*
	$(PYTHON) -m uv pip install --quiet --python $(VENV)-$* $(VERSIONS) --editable ".[test]"
	$(VENV)-$*/bin/python -m pytest -n auto --dist loadfile -q $(PYTEST_ARGS)

# Drawn searches against scikit-learn. A failure prints the ESTIMATOR and SEED that repeat it.
MINUTES ?= 20

.PHONY: fuzz

fuzz: $(VENV)/.test
	OMP_WAIT_POLICY=passive $(PYTHON) -m tests.sharing.fuzz --minutes $(MINUTES) \
		$(if $(SEED),--seed $(SEED)) $(if $(ESTIMATOR),--estimator $(ESTIMATOR))
