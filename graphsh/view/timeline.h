/* A graph as threads that run side by side: what the sequence view draws, before any is left out
 * to fit the page. */
#pragma once

#include "graphsh/causes/causes.h"
#include "graphsh/locks/holds.h"
#include "graphsh/model/durations.h"
#include "graphsh/requests/time_shares.h"
#include "graphsh/view/view.h"

enum { TIMELINE_MAX_THREADS = 6, TIMELINE_MAX_MEMBERS = 1000000 };

typedef uint32_t StepId;
typedef uint32_t LaneId;

typedef enum {
    STEP_FRAME,   /* only the caller of other steps, so it has no time of its own */
    STEP_EVENT,   /* a boundary call, a leaf, or an end of a link */
    STEP_RELEASE, /* an unlock that the end of a span stands for */
    STEP_OUTSIDE, /* the other end of a message, in a program that was not traced */
} StepKind;

typedef struct {
    InvocationId id; /* of an outside step, that of its partner */
    StepKind kind;
    LaneId lane;
    StepId caller;  /* on its own thread, or NO_ID */
    StepId cause;   /* where the arrow to it begins, or NO_ID */
    StepId partner; /* an outside step and the traced end are each other's */
    StepId asked;   /* if it moves a reply, the step that began the call for that; or NO_ID */
    StepId reader;  /* of a write that a linked read took along with its cause's, or NO_ID */
    TreeThreadId elsewhere; /* a thread without a lane that it is the cause of, or NO_ID */
    TreeThreadId origin;    /* a thread without a lane that its cause is on, or NO_ID */
    TreeThreadId woken;     /* one whose wait it ended, if that is no member, or NO_ID */
    bool is_cause, is_inferred;
    uint32_t times;      /* how many events it stands for */
    bool is_partial;     /* a probed call that has calls which are not in the graph */
    bool is_folded;      /* it lies in a repeat, after the first time round */
    bool stands_alone;   /* it is too long to be part of a repeat */
    StepId folded_into;  /* if it is folded, its like in the first round */
    uint64_t long_ns;    /* of the long shares of a request's latency that it has */
    uint64_t time_ns;    /* of the return of a call that waits, else of the call */
    uint64_t folded_ns;  /* in the calls that it stands for, beside its own */
    HoldId hold;         /* that it begins, or NO_ID */
    StepId held_to;      /* the last event of its lane within that hold */
    uint32_t holds_open; /* begun by earlier events of its lane */
} LaneStep;

typedef struct {
    TreeThreadId thread; /* NO_ID for programs that were not traced */
    Opening opening;     /* for those, how the traced end of the connection was opened */
    bool is_unpaired;    /* and whether they may be traced after all, behind address translation */
    GArray *events;      /* StepId, ascending */
} ViewLane;

/* The steps of one lane from first to last occur count times in a row. */
typedef struct {
    StepId first, last;
    uint32_t count;
} StepRun;

/* A long share of a request's latency, at the step in or before which it passed. */
typedef struct {
    const TimeShare *share;
    StepId step;
    bool has_own_row; /* above the step */
} LongStep;

typedef struct {
    const CallTree *tree;
    Context *context;
    const Objects *objects;
    const Holds *holds;
    const TimeShares *shares; /* of the request that it shows, or NULL */
    GArray *long_steps;       /* LongStep, by step and then in time */
    GArray *steps;            /* LaneStep, in sequence order, and then the outside ones */
    GArray *lanes;            /* ViewLane */
    GArray *runs;             /* StepRun; they do not nest */
    GArray *order;            /* StepId: the events, in time, but for those folded */
    uint32_t threads_left_out, members_left_out; /* past the limits */
    /* If one lane stands for several threads that may each have served the request: its thread,
     * and their number. */
    TreeThreadId stand_in;
    uint32_t possible_threads;
    bool watches_many; /* as durations_are_of_many_functions() has it, of the whole input */
} Timeline;

/* `shares` may be NULL. */
Timeline timeline_find(const Graph *graph, Context *context, const TimeShares *shares);
void timeline_clear(Timeline *timeline);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Timeline, timeline_clear)

static inline LaneStep *timeline_step(const Timeline *timeline, StepId id)
{
    return &g_array_index(timeline->steps, LaneStep, id);
}

static inline ViewLane *timeline_lane(const Timeline *timeline, LaneId id)
{
    return &g_array_index(timeline->lanes, ViewLane, id);
}

static inline bool step_has_arrow(const LaneStep *step)
{
    return step->is_cause || step->cause != NO_ID;
}

/* By an arrow, or to a thread without a lane. */
static inline bool step_is_linked(const LaneStep *step)
{
    return step_has_arrow(step) || step->elsewhere != NO_ID || step->origin != NO_ID;
}

/* A copy of the graph that also has the call of each long share, as when the critical path crosses
 * to a thread that worked for another request, or the graph hides it. */
Graph *timeline_complete_graph(const Graph *graph, const TimeShares *shares);

/* The share that is written in a step's own row, or NULL. */
const TimeShare *timeline_own_share(const Timeline *timeline, StepId id);
/* How many of its shares have rows of their own, above it. */
uint32_t timeline_count_share_rows(const Timeline *timeline, StepId id);

/* On a request's page, a call that is there only because it held the request up. */
static inline bool timeline_is_anothers(const Timeline *timeline, InvocationId call)
{
    return timeline->shares && time_shares_is_anothers(timeline->shares, call);
}

bool timeline_is_on_socket(const Timeline *timeline, InvocationId call);

/* On a request's page, that of another message which a send or read begins; else NULL. */
const char *timeline_operation(const Timeline *timeline, InvocationId call);

/* Whether the arrow between two steps is a message on a socket, and not a hand-off. */
bool timeline_is_message(const Timeline *timeline, StepId from, StepId to);
/* NO_ID if it has no step. Only until outside steps are added. */
StepId timeline_find_step(const Timeline *timeline, InvocationId id);

/* For timeline.c. Those with long shares come first, then one of each kind of thread, and of those
 * the ones with messages. */
Bitset *timeline_choose_threads(Timeline *timeline, const Graph *graph);
/* For timeline.c. Finds the runs, and marks what they fold. */
void timeline_fold(Timeline *timeline);
/* For timeline.c, before and after it folds. They tie the long shares to steps. */
void timeline_find_long_steps(Timeline *timeline);
void timeline_settle_long_steps(Timeline *timeline);
/* For timeline.c. When the request began to wait for a long step that is not its own; else 0. */
uint64_t timeline_awaited_from_ns(const Timeline *timeline, StepId id);
