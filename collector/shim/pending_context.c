#include "collector/shim/pending_context.h"

#include "preload/boundaries.h"

void pending_context_close(PendingContext *pending, TracedThread *thread, const Slot *event)
{
    pending->is_open = false;
    if (event->stack == pending->stack &&
        (event->kind == SLOT_PROBE_ENTRY ||
         (event->kind <= SLOT_ENTER && event->boundary != ID_pthread_start_thread)))
        tracee_add_context(thread->tracee, pending->coroutine, pending->addresses, pending->count);
}
