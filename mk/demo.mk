.PHONY: demo

demo: jitonce
	@python3 tests/demo.py ./jitonce
