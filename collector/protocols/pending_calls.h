/* The calls that await their replies, for a protocol that answers in order. It is part of a
 * framer's state, and begins as zeros. */
#pragma once

#include "trace/message.h"

#include <glib.h>

/* Calls in a row that have the same tag take one place. */
enum { MAX_PENDING_RUNS = 1 << 16 };

typedef struct {
    uint64_t calls, replies;
    struct PendingRun *runs; /* a ring */
    uint32_t first, count, capacity;
} PendingCalls;

/* `tag` is what the framer must know to read the reply. Returns the call's exchange number, or
 * NO_EXCHANGE if too many are pending. */
uint64_t pending_calls_add(PendingCalls *pending, uint32_t tag);

/* The oldest call's exchange number, or NO_EXCHANGE if none is pending. `tag` may be NULL. */
uint64_t pending_calls_oldest(const PendingCalls *pending, uint32_t *tag);

/* Removes that call, if there is one. */
void pending_calls_answer(PendingCalls *pending);

void pending_calls_clear(PendingCalls *pending);
