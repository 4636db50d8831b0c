.PHONY: bench

# `make bench BENCH="numba startup --repeats 9"` runs a part.
bench: jitonce tools
	PYTHONPATH=tests $(TOOLS)/python bench/run.py $(BENCH)
