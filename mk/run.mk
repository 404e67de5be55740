# Debian's own Python, which sees Debian's pytest whatever else is on the PATH.
PYTHON ?= /usr/bin/python3
TESTS ?= tests
RUN_TESTS = HEDDLE_BUILD=$(BUILD) $(PYTHON) -m pytest -q -n 2 $(PYTEST_FLAGS)

.PHONY: demo check test bench

demo: packages-for-demo
	@$(MAKE) $(IN_PARALLEL) all samples
	@samples/omniorb/demo.sh $(BUILD) $(BUILD)/demo $(PAGE)

check: packages-for-check
	@$(MAKE) $(IN_PARALLEL) all plain-samples test-programs
	@$(RUN_TESTS) $$(grep ^tests/ tests/fast.txt)

test: packages-for-test
	@$(MAKE) $(IN_PARALLEL) all samples middleware-samples test-programs test-parsers \
		test-pythons
	$(RUN_TESTS) $(TESTS)

bench: packages-for-bench
	@$(MAKE) $(IN_PARALLEL) all samples middleware-samples test-programs
	@HEDDLE_BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -m bench $(TOPIC)
