TRACE_OBJECTS := $(call objects_in,common trace)
TRACE_LIBS := $(call library_libs,glib-2.0 libzstd) -liberty

COLLECTOR_OBJECTS := $(call objects_in,common trace collector)
COLLECTOR_CFLAGS := $(call library_cflags,glib-2.0 libzstd libdw liblzma jansson libnghttp2)
COLLECTOR_LIBS := $(call library_libs,glib-2.0 libzstd libdw libelf liblzma jansson libnghttp2 libunwind-generic) -liberty -lZydis -pthread

$(COLLECTOR_OBJECTS): PART_CFLAGS = $(COLLECTOR_CFLAGS)

# The first program is judged by the code that the shim uses for the later ones.
JUDGE_OBJECTS := $(BUILD)/obj/preload/executable.o $(BUILD)/obj/preload/loader.o

LOCK_FILES := $(patsubst %,$(BUILD)/share/heddle/%,$(wildcard locks/*.locks))

$(BUILD)/bin/heddle: $(COLLECTOR_OBJECTS) $(JUDGE_OBJECTS) | $(LOCK_FILES)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@ $(COLLECTOR_LIBS)

PRODUCTS += $(BUILD)/bin/heddle $(LOCK_FILES)
