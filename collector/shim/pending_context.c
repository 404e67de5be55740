#include "collector/shim/pending_context.h"

#include "preload/boundaries.h"

static bool may_be_writable(void *data, uint64_t address)
{
    Tracee *tracee = data;
    return writable_memory_may_hold(&tracee->writable, tracee->replaced ? 0 : tracee->pid, address);
}

void pending_context_close(PendingContext *pending, TracedThread *thread, const Slot *event)
{
    Tracee *tracee = thread->tracee;
    pending->is_open = false;
    if (event->kind <= SLOT_ENTER && event->stack == pending->stack &&
        event->boundary != ID_pthread_start_thread)
        trace_writer_add_context(tracee->recording->writer,
                                 &(RawContext){tracee->id, pending->coroutine, pending->addresses,
                                               pending->count, may_be_writable, tracee});
}
