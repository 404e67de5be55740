# Debian 12, 13 and unstable. Remove a release's folder to begin from a fresh one again.
DISTROS ?= bookworm trixie sid

.PHONY: check-distros

check-distros: packages-for-distros
	@for suite in $(DISTROS); do \
		mk/distro.sh $$suite $(BUILD)/distros/$$suite demo test || exit; \
	done
