.PHONY: test-ml

test-ml: jitonce tools
	$(PYTEST) tests/ml tests/conformance -m ""
