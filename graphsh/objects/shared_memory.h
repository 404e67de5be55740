/* Which shared memory lay where in each process, as time goes on. */
#pragma once

#include "trace/trace.h"

typedef struct {
    uint32_t file; /* the same in all the traces of a host; NO_ID for private memory */
    uint64_t offset;
    const char *path; /* borrowed from a trace; may be "" */
} SharedPlace;

/* Numbers the files that several traces map. */
typedef struct SharedFiles SharedFiles;
SharedFiles *shared_files_new(void);
void shared_files_free(SharedFiles *files);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SharedFiles, shared_files_free)

/* The shared mappings of one trace's processes. `files` outlives it. */
typedef struct SharedRanges SharedRanges;
SharedRanges *shared_ranges_new(const Trace *trace, SharedFiles *files);
void shared_ranges_free(SharedRanges *ranges);

/* Whether an address was in shared memory, and if so where. Times must not go back. */
bool shared_ranges_find(SharedRanges *ranges, ProcessId process, uint64_t address, uint64_t time_ns,
                        SharedPlace *place);

/* Whether its recorder told shared memory from private. */
static inline bool trace_knows_shared_memory(const Trace *trace)
{
    return trace_summary(trace)->memories > 0;
}
/* The time of the first change after the latest time that was asked about, or UINT64_MAX. */
uint64_t shared_ranges_next_change_ns(const SharedRanges *ranges);
