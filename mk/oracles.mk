.PHONY: test-upstream test-generated

# Both compare runs under jitonce with runs without it. ORACLE passes arguments, such as --help or a module's name.
test-upstream: jitonce
	PYTHONPATH=tests python3 -m oracles.upstream $(ORACLE)

test-generated: jitonce
	PYTHONPATH=tests python3 -m oracles.generated $(ORACLE)
