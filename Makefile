ENVS := $(or $(TEST_ENVS),build/envs)
TOOLS := $(ENVS)/tools/bin
# Four workers even on two cores: many tests spend their time waiting.
PYTEST := $(TOOLS)/python -m pytest -q --numprocesses 4 --dist worksteal --durations 10
# `make test` leaves out the suites that need a cluster, and the tests of runtimes that take gigabytes to install.
QUICK := --ignore tests/cluster --ignore tests/ml -k "not (jax or triton or inductor or torch)"

.DEFAULT_GOAL := jitonce
include $(wildcard mk/*.mk)

.PHONY: jitonce tools lint test test-all test-go test-long test-newest

jitonce:
	CGO_ENABLED=0 go build -trimpath -ldflags=-E=jitonce_start -o $@ ./cmd/jitonce

tools:
	@python3 tests/environments.py tools

lint: tools
	@python3 tests/environments.py lint
	CGO_ENABLED=0 $(ENVS)/lint/bin/golangci-lint run
	$(TOOLS)/ruff check
	$(TOOLS)/ruff format --check
	$(TOOLS)/mypy

test: test-go jitonce tools
	$(PYTEST) $(QUICK)

test-go:
	go test $(GO_TEST_FLAGS) ./...

# Every suite in one pool of workers, so that the tests that wait overlap with those that compute.
test-all: jitonce tools
	$(PYTEST)

test-long: jitonce tools
	$(PYTEST) -m long

# The environments are made anew each time, since what is newest changes.
test-newest: jitonce tools
	rm -rf "$(ENVS)/newest"
	TEST_NEWEST=1 TEST_ENVS="$(ENVS)/newest" $(TOOLS)/python -m pytest -v tests/newest/check_runtimes.py

# A suite is a folder under tests/: `make test-numba` runs tests/numba.
test-%: jitonce tools
	$(PYTEST) tests/$*
