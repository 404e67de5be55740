# The installed tree has the build's layout, as the programs find each other by relative paths.
PREFIX ?= /usr/local
INSTALLED = $(PRODUCTS:$(BUILD)/%=%)

.PHONY: install uninstall
install: all
	@set -e; for file in $(INSTALLED); do \
		case $$file in bin/*) mode=755 ;; *) mode=644 ;; esac; \
		install -v -D -m $$mode "$(BUILD)/$$file" "$(DESTDIR)$(PREFIX)/$$file"; \
	done

uninstall:
	rm -f $(foreach file,$(INSTALLED),"$(DESTDIR)$(PREFIX)/$(file)")
