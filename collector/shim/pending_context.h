/* The context pointers that a ring has carried for the call that comes next. */
#pragma once

#include "collector/capture/task_table.h"
#include "trace/call_context.h"

typedef struct {
    bool is_open;
    uint32_t stack; /* the shim's id */
    uint32_t count;
    uint64_t coroutine;
    uint64_t addresses[MAX_CONTEXT_POINTERS];
} PendingContext;

/* Returns false unless the slot is a SLOT_CONTEXT or SLOT_POINTERS. */
static inline bool pending_context_add(PendingContext *pending, const Slot *slot)
{
    if (slot->kind == SLOT_CONTEXT) {
        pending->is_open = true;
        pending->stack = slot->stack;
        pending->coroutine = pending->addresses[0] = slot->object;
        pending->count = 1;
    } else if (slot->kind != SLOT_POINTERS) {
        return false;
    } else if (pending->count + 3 <= MAX_CONTEXT_POINTERS) {
        pending->addresses[pending->count++] = slot->object;
        pending->addresses[pending->count++] = slot->value;
        pending->addresses[pending->count++] = (uint64_t)slot->boundary << 32 | slot->stack;
    }
    return true;
}

/* `event` is the thread's next, and no other may reach the writer before it. It gets the pointers,
 * unless it is a signal handler's that came between. */
void pending_context_close(PendingContext *pending, TracedThread *thread, const Slot *event);
