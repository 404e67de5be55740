#include "collector/protocols/pending_calls.h"

typedef struct PendingRun {
    uint32_t tag, calls;
} PendingRun;

static PendingRun *run_at(const PendingCalls *pending, uint32_t index)
{
    return &pending->runs[(pending->first + index) & (pending->capacity - 1)];
}

static void grow(PendingCalls *pending)
{
    const uint32_t capacity = MAX(4, 2 * pending->capacity);
    PendingRun *runs = g_new(PendingRun, capacity);
    for (uint32_t i = 0; i < pending->count; i++)
        runs[i] = *run_at(pending, i);
    g_free(pending->runs);
    pending->runs = runs;
    pending->capacity = capacity;
    pending->first = 0;
}

uint64_t pending_calls_add(PendingCalls *pending, uint32_t tag)
{
    PendingRun *last = pending->count ? run_at(pending, pending->count - 1) : NULL;
    if (last && last->tag == tag && last->calls < UINT32_MAX) {
        last->calls++;
        return pending->calls++;
    }
    if (pending->count == MAX_PENDING_RUNS)
        return NO_EXCHANGE;
    if (pending->count == pending->capacity)
        grow(pending);
    *run_at(pending, pending->count++) = (PendingRun){tag, 1};
    return pending->calls++;
}

uint64_t pending_calls_oldest(const PendingCalls *pending, uint32_t *tag)
{
    if (tag)
        *tag = pending->count ? run_at(pending, 0)->tag : 0;
    return pending->count ? pending->replies : NO_EXCHANGE;
}

void pending_calls_answer(PendingCalls *pending)
{
    if (!pending->count)
        return;
    pending->replies++;
    if (--run_at(pending, 0)->calls == 0) {
        pending->first++;
        pending->count--;
    }
}

void pending_calls_clear(PendingCalls *pending)
{
    g_free(pending->runs);
    *pending = (PendingCalls){0};
}
