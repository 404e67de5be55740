TRACE_OBJECTS := $(call objects_in,common trace)
TRACE_LIBS := $(call library_libs,glib-2.0 libzstd) -liberty

COLLECTOR_OBJECTS := $(call objects_in,common trace collector)
COLLECTOR_CFLAGS := $(call library_cflags,glib-2.0 libzstd libdw liblzma jansson libnghttp2 libbpf)
COLLECTOR_LIBS := $(call library_libs,glib-2.0 libzstd libdw libelf liblzma jansson libnghttp2 libbpf libunwind-generic) -liberty -lZydis -pthread

$(COLLECTOR_OBJECTS): PART_CFLAGS = $(COLLECTOR_CFLAGS)

# The programs for the kernel are compiled by clang, and go into heddle as data.
BPF_CC ?= clang
BPF_SOURCES := collector/syscalls/kernel/watch.bpf.c collector/sampling/python_frames.bpf.c
BPF_CFLAGS = -target bpf -mcpu=v3 -ffreestanding $(BASE_CFLAGS) -Wno-missing-field-initializers \
	$(call library_cflags,libbpf) -idirafter /usr/include/$(shell $(CC) -print-multiarch)

$(BPF_SOURCES:%.c=$(BUILD)/obj/%.o): $(BUILD)/obj/%.o: %.c | check-packages
	@mkdir -p $(@D)
	$(BPF_CC) $(BPF_CFLAGS) -O2 -g -fdebug-prefix-map=$(CURDIR)=. -MMD -MP -MT $@ -MF $(@:.o=.d) -c $< -o $(@:.o=)
	cd $(@D) && $(LD) -r -z noexecstack -b binary $(@F:.o=) -o $(@F)

$(BPF_SOURCES:%=tidy/%): TIDY_CFLAGS = $(BPF_CFLAGS)

# The first program, and a seccomp filter, are judged by the code that the shim uses.
JUDGE_OBJECTS := $(patsubst %,$(BUILD)/obj/preload/%.o,executable loader bpf_filter needed_calls)

LOCK_FILES := $(patsubst %,$(BUILD)/share/heddle/%,$(wildcard locks/*.locks))

$(BUILD)/bin/heddle: $(COLLECTOR_OBJECTS) $(JUDGE_OBJECTS) | $(LOCK_FILES)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@ $(COLLECTOR_LIBS)

PRODUCTS += $(BUILD)/bin/heddle $(LOCK_FILES)
