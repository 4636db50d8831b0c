# A suite is a folder under tests/: `make test-numba` runs tests/numba.
QUICK_SUITES := core numba native diagnose manage packaging
ENVS := $(or $(TEST_ENVS),build/envs)
TOOLS := $(ENVS)/tools/bin
# Four workers even on two cores: many tests spend their time waiting.
PYTEST := $(TOOLS)/python -m pytest -q --numprocesses 4 --dist worksteal --durations 10

.DEFAULT_GOAL := jitonce
include $(wildcard mk/*.mk)

.PHONY: jitonce tools lint test test-go test-long

jitonce:
	CGO_ENABLED=0 go build -trimpath -o $@ ./cmd/jitonce

tools:
	@python3 tests/environments.py tools

lint: tools
	@python3 tests/environments.py lint
	$(ENVS)/lint/bin/golangci-lint run
	$(TOOLS)/ruff check
	$(TOOLS)/ruff format --check
	$(TOOLS)/mypy

test: test-go jitonce tools
	$(PYTEST) $(addprefix tests/,$(QUICK_SUITES))

test-go:
	go test $(GO_TEST_FLAGS) ./...

test-long: jitonce tools
	$(PYTEST) -m long

test-%: jitonce tools
	$(PYTEST) tests/$*
