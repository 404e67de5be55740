# See doc/install.md. No path is compiled in: the programs find each other by relative paths.
PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/.*HEDDLE_VERSION "\(.*\)"/\1/p' common/release.h)

COMPLETIONS := $(wildcard packaging/completion/*.bash)

# Each is SOURCE:PLACE, where PLACE is under the prefix.
placed = $(foreach file,$(1),$(file):$(patsubst $(2),$(3),$(file)))
INSTALLED = $(call placed,$(filter-out $(BUILD)/lib/%,$(PRODUCTS)),$(BUILD)/%,%) \
	$(call placed,$(filter $(BUILD)/lib/%,$(PRODUCTS)),$(BUILD)/lib/%,lib/heddle/%) \
	$(call placed,README.md CHANGELOG.md $(wildcard doc/*.* doc/*/*),%,share/doc/heddle/%) \
	$(call placed,packaging/heddle.service,packaging/%,share/doc/heddle/examples/%) \
	$(call placed,$(COMPLETIONS),packaging/completion/%.bash,share/bash-completion/completions/%)

.PHONY: install uninstall dist deb lintian check-install

# Through the environment, so that no character in it needs quoting.
install uninstall: export INSTALL_ROOT = $(DESTDIR)$(PREFIX)

install: all
	@packaging/tree.sh install "$$INSTALL_ROOT" $(INSTALLED)

uninstall:
	@packaging/tree.sh uninstall "$$INSTALL_ROOT"

dist:
	@[ -e .git ] || { echo "make dist packs a git commit, and this tree has none" >&2; exit 1; }
	@git diff --quiet HEAD || echo "Changes that are not committed are left out." >&2
	@mkdir -p $(BUILD)
	@git -c tar.umask=022 archive --prefix=heddle-$(VERSION)/ -o $(BUILD)/heddle-$(VERSION).tar.gz HEAD
	@echo $(BUILD)/heddle-$(VERSION).tar.gz

# Debian's hardening flags need a build of their own. The shim's own flags come later, and win.
DEB_BUILD = $(BUILD)/hardened
DEB_STAGE = $(BUILD)/deb
DEB = $(BUILD)/heddle_$(VERSION)_amd64.deb
# The package is stripped, so it is compiled without debug information, which is quicker.
debian_flags = $(1)="$$(DEB_BUILD_MAINT_OPTIONS=hardening=+all DEB_CFLAGS_MAINT_STRIP=-g dpkg-buildflags --get $(1))"

deb: packages-for-deb
	@rm -rf $(DEB_STAGE)
	@$(MAKE) $(IN_PARALLEL) install BUILD=$(DEB_BUILD) DESTDIR=$(DEB_STAGE)/debian/heddle PREFIX=/usr \
		$(foreach flags,CFLAGS CPPFLAGS LDFLAGS,$(call debian_flags,$(flags)))
	@packaging/deb.sh $(DEB_STAGE) $(VERSION) $(DEB)

# The copyright file is for the owner to write, with a licence.
lintian: packages-for-lintian
	@$(MAKE) $(IN_PARALLEL) deb
	lintian --fail-on error --suppress-tags no-copyright-file $(DEB)

# pytest does not collect this file by itself: it changes the system while it runs.
check-install: packages-for-check-install
	$(PYTHON) -m pytest -q $(PYTEST_FLAGS) tests/install/check_installed.py
