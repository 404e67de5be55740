# The versions of CPython that Debian lacks, from conda-forge. Without micromamba, the tests in
# tests/runtimes cover Debian's alone.
NEWER_PYTHONS := $(if $(shell command -v micromamba),3.12 3.13)

$(BUILD)/pythons/%/bin/python3:
	micromamba create --yes --quiet --prefix $(abspath $(BUILD)/pythons/$*) --channel conda-forge python=$*

.PHONY: test-pythons
test-pythons: $(NEWER_PYTHONS:%=$(BUILD)/pythons/%/bin/python3)
	$(if $(NEWER_PYTHONS),,@echo "micromamba is missing, so CPython 3.12 and 3.13 will not be tested")
