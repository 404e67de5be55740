SOURCE_FOLDERS := $(wildcard common trace preload steer collector graphsh viz samples tests mk packaging)
sources_named = $(sort $(shell find $(SOURCE_FOLDERS) -name '$(1)'))

# Programs that are only there to be traced do odd things on purpose, and have their own flags.
TIDY_SOURCES = $(foreach file,$(call sources_named,*.c),\
	$(if $(findstring /programs/,$(file))$(findstring /workloads/,$(file)),,$(file)))
# GLib then warns of any function that its least version lacks.
GLIB_API = $(foreach bound,MIN_REQUIRED MAX_ALLOWED,-DGLIB_VERSION_$(bound)=GLIB_VERSION_$(subst .,_,$(LEAST_GLIB)))
TIDY_CFLAGS = $(BASE_CFLAGS) $(COLLECTOR_CFLAGS) $(GRAPHSH_CFLAGS) $(VIZ_CFLAGS) $(GLIB_API)

.PHONY: lint lint-format lint-tidy lint-python lint-shell lint-page

lint: packages-for-lint
	@$(MAKE) $(IN_PARALLEL) --keep-going --output-sync lint-format lint-python lint-shell lint-page \
		lint-tidy

lint-format:
	@clang-format --dry-run --Werror $(call sources_named,*.[ch]) $(call sources_named,*.cpp)

# One file alone: make tidy/collector/symbols/module.c
lint-tidy: $(TIDY_SOURCES:%=tidy/%)
tidy/%: %
	@clang-tidy --quiet $< -- $(TIDY_CFLAGS) -fno-caret-diagnostics

lint-python:
	@$(PYTHON) -m flake8

lint-shell:
	@shellcheck .ci/run $(call sources_named,*.sh) $(call sources_named,*.bash)

# With NODE_PATH it runs under any node. The default format would need one more package.
lint-page:
	@NODE_PATH=/usr/share/nodejs eslint --format unix viz/page
	@tsc --checkJs --project viz/page
