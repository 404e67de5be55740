/* What a writer restates as each section begins, so that a reader can start there: the threads that
 * live, their pending calls, and the open descriptors. Its memory follows those, not the trace. */
#pragma once

#include "trace/bytes.h"
#include "trace/chunk_buffer.h"
#include "trace/pending_calls.h"

typedef struct CarriedState CarriedState;

CarriedState *carried_state_new(void);
void carried_state_free(CarriedState *state);

/* Is shown every record that is written, but for events. `id` counts those of its type. */
void carried_state_see_record(CarriedState *state, RecordType type, uint32_t id, Bytes fields);
void carried_state_add_boundary(CarriedState *state, const TraceBoundary *boundary);
void carried_state_end_thread(CarriedState *state, ThreadId thread, uint64_t end_ns);
void carried_state_end_process(CarriedState *state, ProcessId process);

/* For the writer to show its events to. Borrowed. */
PendingCalls *carried_state_calls(const CarriedState *state);

/* The threads and descriptors that it has. */
size_t carried_state_size(const CarriedState *state);

/* Forgets what was over by `now_ns`, and adds the rest to the chunk. */
void carried_state_write(CarriedState *state, uint64_t now_ns, ChunkBuffer *chunk);
