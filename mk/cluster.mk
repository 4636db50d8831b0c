.PHONY: test-cluster

# With its long tests, which are the only ones on real NFS.
test-cluster: jitonce tools
	$(PYTEST) tests/cluster -m ""
