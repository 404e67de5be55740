# make fuzz [FUZZ_SECONDS=N] [FUZZ_TARGETS="NAME..."]
# tests/fuzz/NAME.c is a libFuzzer target. It is linked with the trace library and with
# FUZZ_SOURCES_NAME, and its corpus begins with FUZZ_SEEDS_NAME. FUZZ_FLAGS_NAME go to libFuzzer.
# Findings are left in $(FUZZ).
FUZZ := $(BUILD)/fuzz
FUZZ_SECONDS ?= 30
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_CFLAGS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
fuzz_objects = $(patsubst %.c,$(FUZZ)/obj/%.o,\
	$(wildcard common/*.c trace/*.c) $(FUZZ_SOURCES_$(1)))

FUZZ_SOURCES_framing := $(wildcard collector/protocols/*.c)
FUZZ_SEEDS_framing := $(wildcard tests/fuzz/framing-seeds/*)
FUZZ_SOURCES_go_table := $(wildcard collector/symbols/go_*.c collector/arch/*/*.c) \
	$(patsubst %,collector/symbols/%.c,elf_file image linkage module sorted unwind_table)
FUZZ_SEEDS_go_table := $(addprefix $(FUZZ)/go-,1.16 1.18 1.20)
FUZZ_SOURCES_import := $(wildcard $(patsubst %,graphsh/%/*.c,format import model traffic)) \
	graphsh/completeness/gaps.c
FUZZ_SEEDS_import := $(wildcard tests/data/*gdb*.txt $(addprefix tests/import/fixtures/*.,txt json pb*))
FUZZ_SOURCES_scan_file := $(filter-out graphsh/commands/% graphsh/shell/% graphsh/view/%,$(wildcard graphsh/*/*.c))
FUZZ_SEEDS_scan_file := $(FUZZ)/reaching.content
FUZZ_SOURCES_scanner := $(wildcard $(patsubst %,collector/%/*.c,scan loops symbols arch/*)) \
	collector/capture/boundaries.c collector/probes/unwind_entry.c
FUZZ_SEEDS_scanner := $(FUZZ)/reaching $(FUZZ)/classes
FUZZ_FLAGS_scanner := -detect_leaks=0
FUZZ_SOURCES_script := $(patsubst %,graphsh/commands/%.c,compaction figures help operators reports) \
	$(filter-out graphsh/commands/% graphsh/shell/main.c,$(wildcard graphsh/*/*.c))
FUZZ_SEEDS_script := tests/fuzz/script.gsh
FUZZ_FLAGS_script := -close_fd_mask=3
FUZZ_SEEDS_trace := $(FUZZ)/threads.heddle $(FUZZ)/processes.heddle

$(FUZZ_SEEDS_go_table) &: tests/golang/made_up.py
	@mkdir -p $(@D)
	/usr/bin/python3 $< $(@D)

$(FUZZ)/reaching: tests/scan/programs/reaching.c
$(FUZZ)/classes: tests/scan/programs/classes.cc
$(FUZZ_SEEDS_scanner):
	@mkdir -p $(@D)
	$(CC) -O2 -s -Wl,-z,noseparate-code $^ -o $@ -lstdc++

$(FUZZ)/reaching.content: $(FUZZ)/reaching $(BUILD)/bin/heddle
	$(BUILD)/bin/heddle scan --sysroot $(FUZZ) -o $@.scan $< 2>/dev/null
	PYTHONPATH=tests /usr/bin/python3 -m scan.second_reader $@.scan >$@

$(FUZZ)/threads.heddle: $(BUILD)/bin/heddle $(BUILD)/lib/libheddle.so $(BUILD)/samples/two-threads
	@mkdir -p $(@D)
	$< record -o $@ -- $(BUILD)/samples/two-threads >/dev/null

$(FUZZ)/processes.heddle: $(BUILD)/bin/heddle $(BUILD)/lib/libheddle.so
	@mkdir -p $(@D)
	$< record -o $@ --watch thread,socket,file -- sh -c 'echo seed | cat' >/dev/null

$(FUZZ)/obj/%.o: %.c tests/fuzz/ignored.txt
	@mkdir -p $(@D)
	clang $(BASE_CFLAGS) $(COLLECTOR_CFLAGS) $(GRAPHSH_CFLAGS) $(FUZZ_CFLAGS) -w \
		-fsanitize=fuzzer-no-link -fsanitize-coverage-ignorelist=tests/fuzz/ignored.txt -MMD -MP -c $< -o $@

define fuzz_rules
$(FUZZ)/$(1): $(FUZZ)/obj/tests/fuzz/$(1).o $(call fuzz_objects,$(1))
	clang $(FUZZ_CFLAGS) -fsanitize=fuzzer $$^ -o $$@ $(COLLECTOR_LIBS) $(GRAPHSH_LIBS)

.PHONY: fuzz-$(1)
fuzz-$(1): $(FUZZ)/$(1) $(FUZZ_SEEDS_$(1))
	@mkdir -p $$<.corpus
	$(if $(FUZZ_SEEDS_$(1)),cp $(FUZZ_SEEDS_$(1)) $$<.corpus)
	G_SLICE=always-malloc G_DEBUG=fatal-criticals $$< -max_total_time=$(FUZZ_SECONDS) -timeout=10 \
		-max_len=16384 -verbosity=0 -print_final_stats=1 -artifact_prefix=$$<- \
		$(FUZZ_FLAGS_$(1)) $$<.corpus
endef
$(foreach target,$(FUZZ_TARGETS),$(eval $(call fuzz_rules,$(target))))

.PHONY: fuzz
fuzz: packages-for-fuzz
	@$(MAKE) $(IN_PARALLEL) $(FUZZ_TARGETS:%=fuzz-%)

-include $(shell find $(FUZZ)/obj -name '*.d' 2>/dev/null)
