/* A run of one thread's calls that is all for the same work, and the edges that lead to it. */
#pragma once

#include "common/gallop.h"
#include "graphsh/requests/job_locks.h"

typedef uint32_t SegmentId; /* a thread's are consecutive */

typedef enum {
    EDGE_NONE,
    EDGE_START,  /* its thread or process was started by the cause */
    EDGE_PIPE,   /* it read the whole of that write and nothing else, or took that value from a
                    channel */
    EDGE_WAKE,   /* the cause ended its wait, or wrote to a pipe or eventfd along with others */
    EDGE_RETURN, /* likewise, but in the middle of work that the segment before it had begun */
} EdgeKind;

/* A hand-off that the trace's causes show. */
typedef struct {
    InvocationId effect, cause;
    uint8_t kind; /* EdgeKind */
    bool inferred;
} SegmentEdge;

typedef enum { QUEUE_OLDEST_FIRST, QUEUE_NEWEST_FIRST, QUEUE_ORDERS } QueueOrder;

typedef struct {
    CallIndex begin, end;
    CallIndex head; /* the call that shows what it is for, or else its first */

    /* The last of its calls that moved bytes of exchanges, or NO_ID. All move the same ones. */
    InvocationId anchor;
    ExchangeId exchange; /* the first of those, or the one that it connected for; or NO_ID */
    uint32_t sharers;    /* how many they are */
    /* The one request that its task had open, if that task serves what it reads; or NO_ID. */
    RequestId sole;
    RequestId around; /* the function's request that all its calls were made in, or NO_ID */

    SegmentEdge origin;
    CallIndex take; /* the lock or wait under which it took from a queue */
    ObjectId queue; /* that queue's mutex, or NO_ID */
    /* The release that added what it took, under each order; or NO_ID. */
    InvocationId entries[QUEUE_ORDERS];
    InvocationId last_add; /* its own last release that added to a queue, or NO_ID */
    InvocationId watched;  /* its first watched function, or NO_ID */
    /* The request that the context pointers of that tie it to; or NO_ID. */
    RequestId tied;

    bool continues : 1; /* its thread went on to it from the segment before, through no idle wait */
    bool is_deferred : 1;   /* its head is a loop head, so no edge to it proves anything */
    bool had_choice : 1;    /* the orders may differ on what it took */
    bool is_unrelated : 1;  /* it used a connection for no exchange */
    bool follows_poll : 1;  /* its thread has only handed on what a poll announced */
    bool is_job : 1;        /* it ends work that was taken from a queue, and goes back for more */
    bool is_own_answer : 1; /* it writes a reply from where threads answer for their own work */
    bool has_sleep : 1;
    bool is_locked_job : 1; /* it begins within a job that has a lock of its own */
    bool is_sent_back : 1;  /* its origin is a value on a channel, which it awaited amid its work */
    bool may_be_next_job : 1; /* it continues, but its goroutine may have taken other work unseen */
} Segment;

/* Whether only its edges and its locks can tell whom it is for. */
static inline bool segment_shows_nothing(const Segment *segment)
{
    return segment->exchange == NO_ID && segment->watched == NO_ID && segment->sole == NO_ID &&
           !segment->is_locked_job;
}

/* The result of the third pass. */
typedef struct {
    Segment *all;
    uint32_t count;
    SegmentId *first;         /* by thread, and then the count of all */
    InvocationId *last_calls; /* by segment: apart from the rest, so that a search stays in cache */
    SegmentId *recent;        /* by thread: where the last search ended */
    const ThreadCalls *calls;
    const LockedJobs *jobs;
} Segments;

/* The one that has a recorded call. Takes logarithmic time, or constant near the one before. No two
 * threads may ask at once. */
static inline SegmentId segments_holding(const Segments *segments, InvocationId call)
{
    const TreeThreadId thread = tree_thread_of(segments->calls->tree, call);
    return segments->recent[thread] =
               GALLOP(id, segments->first[thread], segments->first[thread + 1],
                      segments->recent[thread], segments->last_calls[id] < call);
}

static inline bool segment_has(const Segments *segments, const Segment *segment, InvocationId call)
{
    const CallTree *tree = segments->calls->tree;
    const InvocationId first = segments->calls->all[segment->begin].id;
    return call >= first && call <= segments->calls->all[segment->end - 1].id &&
           tree_thread_of(tree, call) == tree_thread_of(tree, first);
}
