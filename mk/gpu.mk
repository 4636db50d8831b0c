.PHONY: test-gpu test-gpu-stand-in

# Needs a GPU, and installs nothing. `make test-gpu GPU=--help` shows how to name each runtime's Python.
test-gpu: jitonce
	python3 tests/gpu/check.py ./jitonce $(GPU)

# The real runtimes on a stand-in for the driver, with the suite's long tests.
test-gpu-stand-in: jitonce tools
	$(PYTEST) tests/gpu -m ""
