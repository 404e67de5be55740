/* Merges the threads' calls by start time; the file's order breaks ties. */
#include "common/arrays.h"
#include "trace/contents.h"
#include "trace/trace.h"

typedef struct {
    uint64_t start_ns;
    CallId call;
    uint32_t run;
} NextCall;

struct TraceCursor {
    const Trace *trace;
    uint32_t *following; /* by run: the next of its thread, or NO_ID */
    NextCall *heap;      /* the next call of each thread that has one, earliest on top */
    size_t size;
};

static inline bool before(NextCall a, NextCall b)
{
    return a.start_ns != b.start_ns ? a.start_ns < b.start_ns : a.call < b.call;
}

/* Puts `head` at `hole` or below it. */
static inline void sink(TraceCursor *cursor, size_t hole, NextCall head)
{
    NextCall *heap = cursor->heap;
    for (size_t child; (child = 2 * hole + 1) < cursor->size; hole = child) {
        child += child + 1 < cursor->size && before(heap[child + 1], heap[child]);
        if (!before(heap[child], head))
            break;
        heap[hole] = heap[child];
    }
    heap[hole] = head;
}

static NextCall head_of_run(const Trace *trace, uint32_t run)
{
    return (NextCall){trace->runs[run].start_ns, trace->runs[run].first, run};
}

TraceCursor *trace_cursor_new(const Trace *trace)
{
    uint32_t threads = trace->summary.threads;
    TraceCursor *cursor = g_new(TraceCursor, 1);
    *cursor = (TraceCursor){.trace = trace,
                            .following = g_new(uint32_t, trace->run_count),
                            .heap = g_new(NextCall, threads + 1)};
    g_autofree uint32_t *first = no_ids_new(threads);
    for (uint32_t run = trace->run_count; run-- > 0;) {
        cursor->following[run] = first[trace->runs[run].thread];
        first[trace->runs[run].thread] = run;
    }
    for (ThreadId thread = 0; thread < threads; thread++)
        if (first[thread] != NO_ID)
            cursor->heap[cursor->size++] = head_of_run(trace, first[thread]);
    for (size_t i = cursor->size / 2; i-- > 0;)
        sink(cursor, i, cursor->heap[i]);
    return cursor;
}

static inline TraceVisit visit(const Trace *trace, NextCall head)
{
    const TimedCall *entry = entry_of(trace, head.call);
    const CallBody *body = body_of(trace, head.call);
    const uint32_t ending = !entry                              ? 0
                            : entry_has_returned(entry)         ? CALL_RETURNED
                            : entry->outcome == OUTCOME_BOUNDED ? CALL_BOUNDED
                                                                : 0;
    return (TraceVisit){.call = head.call,
                        .thread = trace->runs[head.run].thread,
                        .frame = body->frame,
                        .role = body->role,
                        .flags = (uint8_t)(body->flags | ending),
                        .start_ns = head.start_ns,
                        .end_ns = ending ? entry->end_ns : head.start_ns};
}

/* Visits the calls of the earliest run until another thread's comes between. */
static size_t read_run(TraceCursor *cursor, TraceVisit *restrict visits, size_t room)
{
    const Trace *trace = cursor->trace;
    NextCall head = cursor->heap[0], rival = {UINT64_MAX, NO_ID, NO_ID};
    for (size_t child = 1; child < MIN(cursor->size, 3); child++)
        if (before(cursor->heap[child], rival))
            rival = cursor->heap[child];
    const CallRun *run = &trace->runs[head.run];
    const CallId end = head.run + 1 < trace->run_count ? run[1].first : trace->summary.calls;
    size_t count = 0;
    do {
        visits[count++] = visit(trace, head);
        if (++head.call == end) {
            const uint32_t next = cursor->following[head.run];
            head = next == NO_ID ? cursor->heap[--cursor->size] : head_of_run(trace, next);
            break;
        }
        head.start_ns = run->start_ns + trace->calls[head.call].after_ns;
    } while (count < room && before(head, rival));
    sink(cursor, 0, head);
    return count;
}

size_t trace_cursor_read(TraceCursor *cursor, TraceVisit *visits, size_t room)
{
    size_t count = 0;
    while (count < room && cursor->size > 0)
        count += read_run(cursor, visits + count, room - count);
    return count;
}

CallId trace_cursor_next(TraceCursor *cursor)
{
    TraceVisit next;
    return trace_cursor_read(cursor, &next, 1) ? next.call : NO_ID;
}

void trace_cursor_free(TraceCursor *cursor)
{
    if (!cursor)
        return;
    g_free(cursor->following);
    g_free(cursor->heap);
    g_free(cursor);
}
