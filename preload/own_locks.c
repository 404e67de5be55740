/* The part of a program's own lock calls that does not fit into a probe's one slot. */
#include "preload/probe.h"
#include "preload/thread.h"

bool probe_hook_condition_wait(ProbeCall *call)
{
    if (call->site == PROBE_AT_ENTRY)
        thread_publish(0, SLOT_PROBE_ARGUMENT, 0, 0, call->frame->arguments[1], call->address);
    return true;
}
