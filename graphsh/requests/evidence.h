/* What the later passes start from: the requests as their exchanges alone show them, and the
 * analyses of the trace. None of those passes changes it. */
#pragma once

#include "graphsh/causes/causes.h"
#include "graphsh/requests/request.h"
#include "graphsh/requests/thread_calls.h"
#include "graphsh/requests/ties.h"

typedef uint32_t ProcessNumber; /* across traces */

/* The time from a request's first read to its reply. */
typedef struct {
    uint64_t start_ns;
    RequestId request;
    RequestId latest[2]; /* the two that end last, of the process's up to this one; or NO_ID */
} RequestSpan;

/* The time in which a process is seen to have no request open that a window has cut. */
typedef struct {
    uint64_t from_ns, to_ns;
} UncutTime;

typedef struct {
    const CallTree *tree;
    const Channels *channels;
    const Causes *causes;
    const Objects *objects;
    const Exchanges *exchanges;
    const Ties *ties;
    const ThreadCalls *calls;

    Request *requests;
    uint32_t request_count;
    /* By exchange: the request that it is or, for a delivery, that published it; else NO_ID. */
    RequestId *request_of;
    /* By CallIndex, as evidence_request_around() has it; NULL unless functions are requests. */
    RequestId *around;

    ProcessNumber *process_of; /* by thread */
    uint32_t processes;
    RequestSpan *spans;   /* by process, and then by start */
    uint32_t *first_span; /* by process, and then the count of all */
    UncutTime *uncut;     /* by process; NULL unless a window is loaded */
} Evidence;

/* If there is no request, it lacks the analyses and the spans. */
Evidence evidence_gather(Context *context);
void evidence_clear(Evidence *evidence);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Evidence, evidence_clear)

static inline ProcessNumber evidence_process_of(const Evidence *evidence, InvocationId id)
{
    return evidence->process_of[tree_thread_of(evidence->tree, id)];
}

/* The innermost function's request that a call was made in, or NO_ID. */
static inline RequestId evidence_request_around(const Evidence *evidence, CallIndex at)
{
    return evidence->around ? evidence->around[at] : NO_ID;
}

/* Whether a request that a window has cut may have been open in that time. */
static inline bool evidence_meets_cut(const Evidence *evidence, ProcessNumber process,
                                      uint64_t from_ns, uint64_t to_ns)
{
    return evidence->uncut &&
           (from_ns < evidence->uncut[process].from_ns || to_ns > evidence->uncut[process].to_ns);
}

typedef struct {
    uint32_t count;    /* 0, 1, or 2 for any more */
    RequestId request; /* the one that ends last, if there is any */
    uint32_t end;      /* the spans from here on begin too late */
} OpenRequests;

/* Those that a process had open for all of a time. Takes logarithmic time. */
OpenRequests evidence_open_requests(const Evidence *evidence, ProcessNumber process,
                                    uint64_t from_ns, uint64_t to_ns);

/* Makes `moved` the ExchangeIds that a call moved bytes of, ascending and each once. */
void evidence_list_moved(const Evidence *evidence, InvocationId id, GArray *moved);
