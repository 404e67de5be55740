#include "collector/shim/pending_context.h"

#include "preload/boundaries.h"

void pending_context_close(PendingContext *pending, TracedThread *thread, const Slot *event)
{
    pending->is_open = false;
    if (event->kind <= SLOT_ENTER && event->stack == pending->stack &&
        event->boundary != ID_pthread_start_thread)
        tracee_add_context(thread->tracee, pending->coroutine, pending->addresses, pending->count);
}
