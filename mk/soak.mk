.PHONY: soak

soak:
	@HEDDLE_ROUNDS=100 $(MAKE) test TESTS=tests/attach/test_rounds.py PYTEST_FLAGS=--timeout=1800
