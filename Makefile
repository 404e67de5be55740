# Each part's rules are in its own part.mk; the targets around them are in mk/.
BUILD ?= build
CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wconversion -Wshadow

# The one place that selects the processor. Headers in its folders are included by their bare names.
ARCH := $(shell uname -m)
ARCH_INCLUDES := -iquote collector/arch/$(ARCH) -iquote preload/arch/$(ARCH)
BASE_CFLAGS = -std=gnu11 -D_GNU_SOURCE -I. $(ARCH_INCLUDES) $(WARNINGS) $(STRICT_CFLAGS)

# Library headers are system headers, so that the warnings are about Heddle's code alone.
library_cflags = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(1) 2>/dev/null))
library_libs = $(shell pkg-config --libs $(1) 2>/dev/null)
sources_in = $(shell find $(1) -name '*.c' \( ! -path '*/arch/*' -o -path '*/arch/$(ARCH)/*' \))
objects_in = $(patsubst %.c,$(BUILD)/obj/%.o,$(sort $(call sources_in,$(1))))

# Trying the built-in rules on every source and header would take most of a second.
MAKEFLAGS += --no-builtin-rules

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.PHONY: all clean

PRODUCTS :=
include $(wildcard preload/part.mk collector/part.mk steer/part.mk graphsh/part.mk viz/part.mk)
include $(wildcard samples/part.mk tests/part.mk mk/*.mk)

all: $(PRODUCTS)

$(BUILD)/obj/%.o: %.c | check-packages
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(PART_CFLAGS) $(PRECOMPILED) -MMD -MP -c $< -o $@

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
