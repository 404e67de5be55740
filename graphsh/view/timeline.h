/* A graph as threads that run side by side: what the sequence view draws, before any is left out
 * to fit the page. */
#pragma once

#include "graphsh/causes/causes.h"
#include "graphsh/locks/holds.h"
#include "graphsh/model/durations.h"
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
    StepId reader;  /* of a write that a linked read took along with its cause's, or NO_ID */
    TreeThreadId elsewhere; /* a thread without a lane that it is the cause of, or NO_ID */
    TreeThreadId origin;    /* a thread without a lane that its cause is on, or NO_ID */
    TreeThreadId woken;     /* one whose wait it ended, if that is no member, or NO_ID */
    bool is_cause, is_inferred;
    uint32_t times;      /* how many events it stands for */
    bool is_partial;     /* a probed call that has calls which are not in the graph */
    bool is_folded;      /* it lies in a repeat, after the first time round */
    uint64_t time_ns;    /* of the return of a call that waits, else of the call */
    uint64_t folded_ns;  /* in the calls that it stands for, beside its own */
    HoldId hold;         /* that it begins, or NO_ID */
    StepId held_to;      /* the last event of its lane within that hold */
    uint32_t holds_open; /* begun by earlier events of its lane */
} LaneStep;

typedef struct {
    TreeThreadId thread; /* NO_ID for programs that were not traced */
    Opening opening;     /* for those, how the traced end of the connection was opened */
    GArray *events;      /* StepId, ascending */
} ViewLane;

/* The steps of one lane from first to last occur count times in a row. */
typedef struct {
    StepId first, last;
    uint32_t count;
} StepRun;

typedef struct {
    const CallTree *tree;
    Context *context;
    const Objects *objects;
    const Holds *holds;
    GArray *steps; /* LaneStep, in sequence order, and then the outside ones */
    GArray *lanes; /* ViewLane */
    GArray *runs;  /* StepRun; they do not nest */
    GArray *order; /* StepId: the events, in time, but for those folded */
    uint32_t threads_left_out, members_left_out; /* past the limits */
    bool watches_many; /* as durations_are_of_many_functions() has it, of the whole input */
} Timeline;

Timeline timeline_find(const Graph *graph, Context *context);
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

bool timeline_is_on_socket(const Timeline *timeline, InvocationId call);

/* For timeline.c. One of each kind of thread comes first, and of those the ones with messages. */
Bitset *timeline_choose_threads(Timeline *timeline, const Graph *graph);
/* For timeline.c. Finds the runs, and marks what they fold. */
void timeline_fold(Timeline *timeline);
