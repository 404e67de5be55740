# The versions of CPython that Debian lacks, from conda-forge.
NEWER_PYTHONS := 3.12 3.13 3.14

$(BUILD)/pythons/%/bin/python3:
	micromamba create --yes --quiet --prefix $(abspath $(BUILD)/pythons/$*) --channel conda-forge python=$*

.PHONY: test-pythons
test-pythons: $(NEWER_PYTHONS:%=$(BUILD)/pythons/%/bin/python3)
