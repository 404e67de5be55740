.PHONY: soak

soak:
	@HEDDLE_ROUNDS=100 $(MAKE) test PYTEST_FLAGS=--timeout=1800 \
		TESTS="tests/attach/test_rounds.py tests/probes/test_whole_servers.py tests/replay \
		tests/hosts/test_contention.py tests/hosts/test_model.py \
		tests/bounds/test_soundness.py"
