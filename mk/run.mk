# Debian's own Python, which sees Debian's pytest whatever else is on the PATH.
PYTHON ?= /usr/bin/python3
TESTS ?= tests

.PHONY: demo test bench

demo: packages-for-demo
	@$(MAKE) $(IN_PARALLEL) all samples
	@samples/omniorb/demo.sh $(BUILD) $(BUILD)/demo $(PAGE)

test: packages-for-test
	@$(MAKE) $(IN_PARALLEL) all samples test-programs
	HEDDLE_BUILD=$(BUILD) $(PYTHON) -m pytest -q -n 2 $(PYTEST_FLAGS) $(TESTS)

bench: packages-for-bench
	@$(MAKE) $(IN_PARALLEL) all samples middleware-samples $(BUILD)/tests/tools/places
	@HEDDLE_BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -m bench $(TOPIC)
