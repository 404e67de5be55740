# Parsing glib.h is a quarter of the work of compiling most files, so each large part does it once.
# GCC reads the header itself if it was precompiled with other flags. clang-tidy always does, and so
# finds a missing #include. ccache would store nothing that is compiled in this way.
PRECOMPILE ?= $(if $(findstring ccache,$(CC) $(realpath $(shell command -v $(firstword $(CC))))),no,yes)

# usage: precompiled_rules PART,OBJECTS,FLAGS
define precompiled_rules
$(2): PRECOMPILED = -include $(BUILD)/obj/$(1)/precompiled.h
$(2): | $(BUILD)/obj/$(1)/precompiled.h.gch

$(BUILD)/obj/$(1)/precompiled.h.gch: | check-packages
	@mkdir -p $$(@D)
	echo '#include <glib.h>' >$$(basename $$@)
	$$(CC) $$(BASE_CFLAGS) $$(CPPFLAGS) $$(CFLAGS) $(3) -c $$(basename $$@) -o $$@
endef

ifeq ($(PRECOMPILE),yes)
$(eval $(call precompiled_rules,collector,$(COLLECTOR_OBJECTS),$(COLLECTOR_CFLAGS)))
$(eval $(call precompiled_rules,graphsh,$(GRAPHSH_OBJECTS),$(GRAPHSH_CFLAGS)))
endif
