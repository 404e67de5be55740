# tests/unit/NAME.c is a cmocka program; tests/tools/NAME.c is a program that pytest drives.
TEST_SOURCES := $(wildcard tests/unit/*.c tests/tools/*.c)
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(TEST_SOURCES))
TEST_LIBS := $(COLLECTOR_LIBS) $(call library_libs,cmocka)

$(TEST_SOURCES:%.c=$(BUILD)/obj/%.o): PART_CFLAGS = $(COLLECTOR_CFLAGS)

$(TEST_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(TRACE_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@ $(TEST_LIBS)

$(addprefix $(BUILD)/tests/tools/,infer_frames places sites targets): $(call objects_in,collector/symbols collector/arch)

PLANNER_OBJECTS := $(call objects_in,collector/symbols collector/arch) $(patsubst %,$(BUILD)/obj/collector/probes/%.o,\
	probe_plan body code_map indirect_jumps object_file parts regions sites stubs unwind_entry)
$(BUILD)/tests/tools/plan_probes: $(PLANNER_OBJECTS)

$(BUILD)/tests/unit/stall_limit: $(addprefix $(BUILD)/obj/collector/,shim/stall_limit.o os/procfs.o)
$(BUILD)/tests/unit/frame_use: $(BUILD)/obj/collector/arch/x86_64/frame_use.o
$(BUILD)/tests/unit/registers: $(BUILD)/obj/collector/arch/x86_64/registers.o
$(BUILD)/tests/unit/payload_keys: $(BUILD)/obj/collector/capture/payload_keys.o

$(addprefix $(BUILD)/tests/tools/,frame mutate_framing): $(call objects_in,collector/protocols)
$(BUILD)/tests/tools/mutate_framing: $(BUILD)/obj/tests/fuzz/framing.o
$(BUILD)/obj/tests/fuzz/framing.o: PART_CFLAGS = $(COLLECTOR_CFLAGS)

.PHONY: test-programs
test-programs: $(TEST_PROGRAMS)
