/* How to choose part of a trace, and how much a part is. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* What analysing part of a trace takes, in units of a call that is one event. */
static inline uint64_t trace_weight(uint64_t calls, uint64_t events, uint64_t messages)
{
    return calls + 3 * (events - MIN(calls, events)) + 3 * messages;
}

enum { MAX_WINDOW_THREADS = 8 };

typedef struct {
    uint64_t from_ns, to_ns;           /* both are included */
    uint32_t tids[MAX_WINDOW_THREADS]; /* if the first is not 0, only these threads' calls */
    uint64_t most_weight;              /* a heavier window is refused; 0 for no limit */
    /* Leaves out the locks and unlocks of libc's that are one event. Most calls are such. */
    bool omits_instant_locks;
} TraceWindow;

#define WHOLE_TRACE ((TraceWindow){.to_ns = UINT64_MAX})

static inline bool trace_window_is_whole(const TraceWindow *window)
{
    return window->from_ns == 0 && window->to_ns == UINT64_MAX && window->tids[0] == 0 &&
           !window->omits_instant_locks;
}

/* By this time, the file had about this weight. */
typedef struct {
    uint64_t time_ns, weight;
} TraceMilestone;
