/* The lines of `perf script`, whose fields vary with -F and with perf's version:
 *
 *     COMM [PID/]TID [CPU] TIME: PERIOD EVENT: [DETAILS or FRAME]
 *         ADDRESS NAME+OFFSET (MODULE)
 */
#pragma once

#include "graphsh/import/scan.h"

/* What a line lacks is 0 or empty. */
typedef struct {
    Span command, event;
    uint32_t pid, tid, cpu;
    bool has_tid, has_time, has_period;
    uint64_t period;
    const char *rest;
} PerfHeading;

typedef struct {
    uint64_t address;
    Span name, module;
    bool says_inlined;
} PerfFrame;

/* Both take a line past its indentation. A heading needs a time or an event. */
bool perf_parse_heading(const char *line, PerfHeading *heading);
bool perf_parse_frame(Span line, PerfFrame *frame);

/* "cycles" for "cycles:uP". */
Span perf_event_without_modifiers(Span event);
