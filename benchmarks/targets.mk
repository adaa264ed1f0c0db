# `make bench-NAME` runs one of these and keeps its tables in benchmarks/results/NAME.md. `make bench` runs them all.
# A benchmark that has ended is not run again until the source changes.
bench.real = real
bench.speed = speed
bench.footprint = footprint
bench.bayes = bayes
bench.suggestions = bayes --suggestions
bench.minimize = minimize
bench.boosting = boosting
bench.starts = starts
bench.racing = racing
bench.cost = cost
bench.coverage = coverage
bench.blend = blend
bench.chaos = chaos
bench.journal = journal
bench.large = large
bench.models = tables models
bench.reading = tables reading
bench.scaling = scaling
bench.simulated = simulated --reuse
bench.splits = splits
bench.sweep = sweep

BENCHMARKS := $(patsubst bench.%,%,$(sort $(filter bench.%,$(.VARIABLES))))
RESULTS := benchmarks/results
MEASURED := $(shell find parsearch benchmarks -name '*.py')

.PHONY: bench bench-quick $(BENCHMARKS:%=bench-%)

# One at a time, since they are timed. One that fails does not keep the others from running.
bench:
	$(MAKE) --jobs=1 --keep-going $(BENCHMARKS:%=bench-%)

# Draws benchmarks/results/cost-quick-churn.png.
bench-quick: $(VENV)/.bench
	$(PYTHON) -m benchmarks.cost --quick

$(BENCHMARKS:%=bench-%): bench-%: $(RESULTS)/%.md
	@cat $<

$(BENCHMARKS:%=$(RESULTS)/%.md): $(RESULTS)/%.md: $(MEASURED) $(VENV)/.bench
	@mkdir -p $(RESULTS)
	$(PYTHON) -m benchmarks.$(bench.$*) > $@.part || { cat $@.part; exit 1; }
	@mv $@.part $@
