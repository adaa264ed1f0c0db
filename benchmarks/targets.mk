.PHONY: bench-quick bench-cost

# Draws benchmarks/results/cost-quick-churn.png.
bench-quick: $(VENV)/.bench
	$(PYTHON) -m benchmarks.cost --quick

bench-cost: $(VENV)/.bench
	$(PYTHON) -m benchmarks.cost
