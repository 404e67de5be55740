/* The kernel's records, as they are laid out for the attributes in counters.c. */
#pragma once

#include "call_frame.h"

#include <linux/perf_event.h>

#define SAMPLED_FIELDS                                                             \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_REGS_USER | \
     PERF_SAMPLE_STACK_USER)

#define OUTPUT_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_RAW)

/* Who was running, and when. A sample begins with it, and every other record ends with it. */
typedef struct {
    uint32_t pid, tid;
    uint64_t monotonic_ns;
    uint64_t counter; /* the id of the original counter, however often it was inherited */
} SampleId;

/* Without registers (PERF_SAMPLE_REGS_ABI_NONE) it ends after `abi`, with a 0. After the stack
 * comes a number: how many of its bytes could be copied. */
typedef struct {
    struct perf_event_header header;
    SampleId id;
    uint64_t abi;
    uint64_t registers[SAMPLED_REGISTERS];
    uint64_t stack_bytes;
    uint8_t stack[];
} SampleRecord;

/* What a BPF program has written. It is a PERF_RECORD_SAMPLE too, but `bytes` is never as small as
 * the `abi` that a real one has in its place. */
typedef struct {
    struct perf_event_header header;
    SampleId id;
    uint32_t bytes; /* that follow */
} OutputRecord;

typedef struct {
    struct perf_event_header header;
    uint32_t pid, parent_pid, tid, parent_tid;
} TaskRecord; /* PERF_RECORD_FORK and PERF_RECORD_EXIT */

typedef struct {
    struct perf_event_header header;
    uint32_t pid, tid;
    char name[];
} NameRecord; /* PERF_RECORD_COMM */

typedef struct {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t start, bytes, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
} MapRecord; /* PERF_RECORD_MMAP2 */

typedef struct {
    struct perf_event_header header;
    uint64_t counter, lost;
} LostRecord;
