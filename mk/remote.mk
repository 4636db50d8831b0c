.PHONY: test-remote

# With its long tests, which are the only ones on versitygw and on real Numba.
test-remote: jitonce tools
	$(PYTEST) tests/remote -m ""
