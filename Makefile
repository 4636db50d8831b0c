# A suite is a folder under tests/: `make test-numba` runs tests/numba.
QUICK_SUITES := core numba native diagnose manage packaging
ENVS := $(or $(TEST_ENVS),build/envs)
TOOLS := $(ENVS)/tools/bin
PYTEST := $(TOOLS)/python -m pytest -q -n auto --maxprocesses 4 --durations 10
GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

.DEFAULT_GOAL := jitonce
include $(wildcard mk/*.mk)

.PHONY: jitonce tools lint test test-go test-long

jitonce:
	CGO_ENABLED=0 go build -trimpath -o $@ ./cmd/jitonce

tools:
	@python3 tests/environments.py tools

lint: tools
	$(GOLANGCI_LINT) run
	$(TOOLS)/ruff check
	$(TOOLS)/ruff format --check
	$(TOOLS)/mypy

test: test-go jitonce tools
	$(PYTEST) $(wildcard $(addprefix tests/,$(QUICK_SUITES)))

test-go:
	go test ./...

test-long: jitonce tools
	$(PYTEST) -m long

test-%: jitonce tools
	$(PYTEST) tests/$*
