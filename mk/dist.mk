DIST ?= dist
ARCHITECTURES ?= amd64 arm64

.PHONY: dist

dist:
	rm -f "$(DIST)"/jitonce-*.whl "$(DIST)"/jitonce-*.tar.gz "$(DIST)"/SHA256SUMS
	for architecture in $(ARCHITECTURES); do \
		GOARCH=$$architecture python3 -m pip wheel --quiet --no-deps --wheel-dir "$(DIST)" . || exit; \
	done
	python3 mk/archives.py "$(DIST)"
