/* Merges the threads' calls by start time; the file's order breaks ties. */
#include "collector/trace/contents.h"

typedef struct {
    uint64_t start_ns;
    CallId call;
} Head;

struct TraceCursor {
    const Call *calls;
    CallId *following; /* each call's next in its thread, or NO_ID */
    Head *heap;        /* the next call of each thread that has one, earliest on top */
    size_t size;
};

static inline bool before(Head a, Head b)
{
    return a.start_ns != b.start_ns ? a.start_ns < b.start_ns : a.call < b.call;
}

/* Puts `head` at `hole` or below it. */
static inline void sink(TraceCursor *cursor, size_t hole, Head head)
{
    Head *heap = cursor->heap;
    for (size_t child; (child = 2 * hole + 1) < cursor->size; hole = child) {
        child += child + 1 < cursor->size && before(heap[child + 1], heap[child]);
        if (!before(heap[child], head))
            break;
        heap[hole] = heap[child];
    }
    heap[hole] = head;
}

TraceCursor *trace_cursor_new(const Trace *trace)
{
    uint32_t threads = trace->summary.threads;
    TraceCursor *cursor = g_new(TraceCursor, 1);
    *cursor = (TraceCursor){.calls = trace->calls,
                            .following = g_new(CallId, trace->summary.calls),
                            .heap = g_new(Head, threads + 1)};
    g_autofree CallId *first = g_new(CallId, threads + 1);
    for (ThreadId thread = 0; thread < threads; thread++)
        first[thread] = NO_ID;
    for (CallId id = trace->summary.calls; id-- > 0;) {
        cursor->following[id] = first[trace->calls[id].thread];
        first[trace->calls[id].thread] = id;
    }
    for (ThreadId thread = 0; thread < threads; thread++)
        if (first[thread] != NO_ID)
            cursor->heap[cursor->size++] =
                (Head){trace->calls[first[thread]].start_ns, first[thread]};
    for (size_t i = cursor->size / 2; i-- > 0;)
        sink(cursor, i, cursor->heap[i]);
    return cursor;
}

CallId trace_cursor_next(TraceCursor *cursor)
{
    if (cursor->size == 0)
        return NO_ID;
    CallId id = cursor->heap[0].call, next = cursor->following[id];
    Head head =
        next == NO_ID ? cursor->heap[--cursor->size] : (Head){cursor->calls[next].start_ns, next};
    sink(cursor, 0, head);
    return id;
}

void trace_cursor_free(TraceCursor *cursor)
{
    if (!cursor)
        return;
    g_free(cursor->following);
    g_free(cursor->heap);
    g_free(cursor);
}
