.PHONY: test-builders

# With the long tests, which install DaCe, DOLFINx and MPI, and run each race ten times.
test-builders: jitonce tools
	TEST_REPEATS=10 $(PYTEST) tests/builders tests/conformance -m "" -k "builders or codepy or cython"
