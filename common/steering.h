/* The plan by which a program is steered. graphsh writes it, heddle puts it in shared memory, and
 * libheddle-steer.so follows it in every process. All three are of one build, so it may change
 * freely. */
#pragma once

#include "common/ids.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Names the file that holds the plan. */
#define STEERING_VARIABLE "HEDDLE_PLAN"
#define STEERING_MAGIC UINT64_C(0x316e616c70646468)

enum {
    STEERED_DEPTH = 12,
    /* Modules are loaded at multiples of a page, so these bits of an address never vary. */
    PLACE_BITS = 12,
    MAX_DEPARTURE_FRAMES = 24,
    MAX_STEERED_PATH = 512,
    MAX_DROPPED = 64,
};

static inline uint16_t place_of(uint64_t address)
{
    return (uint16_t)(address % (1 << PLACE_BITS));
}

/* The places of a stack's innermost call instructions, innermost first. */
typedef struct {
    uint16_t depth;
    uint16_t places[STEERED_DEPTH];
} SteeredStack;

typedef enum {
    ACTION_LOCK,
    ACTION_LOCK_SHARED,
    ACTION_SEM_WAIT,
    ACTION_COND_WAIT, /* on the condition. If it returned, an ACTION_RETAKE follows */
    ACTION_RETAKE,    /* of that wait's mutex */
    ACTION_SIGNAL,
    ACTION_ACCEPT,
    ACTION_CREATE, /* its object is the new thread */
    ACTION_FORK,   /* likewise, or NO_ID if the child made no call */
    ACTION_UNLOCK, /* never a step */
} Action;

typedef enum {
    OUTCOME_SUCCEEDS,
    OUTCOME_GIVES_UP, /* a try found it taken, or a deadline passed */
    OUTCOME_FAILS,    /* in any other way */
    OUTCOME_NEVER_RETURNS,
} Outcome;

/* Of a call that returned with this error number, or 0. */
static inline Outcome outcome_of(Action action, int cause)
{
    const bool is_nonblocking = action == ACTION_SEM_WAIT || action == ACTION_ACCEPT;
    if (cause == 0 || cause == EOWNERDEAD)
        return OUTCOME_SUCCEEDS;
    return cause == (is_nonblocking ? EAGAIN : EBUSY) || cause == ETIMEDOUT ? OUTCOME_GIVES_UP
                                                                            : OUTCOME_FAILS;
}

/* One recorded call that a thread has to make again. */
typedef struct {
    uint64_t time_ns;
    uint32_t call; /* a CallId of the trace */
    uint32_t stack;
    uint32_t object;
    uint32_t turn;  /* how many of the object's steps must have been taken before it */
    uint32_t skips; /* calls from the same stack that are no steps, since the thread's last step */
    uint8_t action, outcome;
} Step;

/* Of the calls that never returned, only locks are made again: a deadlock needs no others. */
static inline bool step_has_turn(const Step *step)
{
    return step->action < ACTION_CREATE &&
           (step->outcome != OUTCOME_NEVER_RETURNS || step->action == ACTION_LOCK ||
            step->action == ACTION_LOCK_SHARED);
}

/* A lock, condition, semaphore or listening socket. */
typedef struct {
    _Atomic uint32_t taken; /* a futex */
    _Atomic uint32_t sleepers;
    uint32_t steps;
    bool may_be_several; /* in turn at one address, so a replay may have them at several */
    bool is_destroyed;
} SteeredObject;

/* By the trace's ThreadId, followed by those that were created but never ran. Each has a cache
 * line, since it is written at every step. */
typedef struct {
    uint64_t start_ns;
    uint32_t image;
    uint32_t number;               /* graphsh's */
    uint32_t first_step, end_step; /* its steps lie together */
    _Atomic uint32_t next_step;
    _Atomic int32_t tid; /* 0 until it runs */
    _Atomic bool is_held;
    _Atomic bool is_dropped; /* it runs free, and the others take its steps for it */
    bool has_exited;      /* by itself. If not, the recording may have ended before its calls did */
    bool shares_listener; /* so its accepts are steps */
    char padding[28];
} SteeredThread;
_Static_assert(sizeof(SteeredThread) == 64, "a thread has one cache line");

/* By the trace's ProcessId. */
typedef struct {
    char program[MAX_STEERED_PATH / 2]; /* its file's name; empty for a forked image */
    uint32_t main_thread;
    uint32_t replaced;   /* the image whose exec began it, or NO_ID */
    _Atomic int32_t pid; /* 0 until it runs */
} SteeredImage;

typedef enum {
    DEPARTURE_OTHER_CALL,
    DEPARTURE_OTHER_OBJECT,
    DEPARTURE_OTHER_RESULT,
    DEPARTURE_EXTRA_CALL,
    DEPARTURE_UNKNOWN_THREAD,
} DepartureKind;

/* The first call that differed from the recording. */
typedef struct {
    _Atomic bool is_claimed, is_written;
    uint32_t kind;
    uint32_t thread, step; /* each may be NO_ID */
    char function[32];
    uint32_t depth;
    struct {
        char module[MAX_STEERED_PATH];
        uint64_t return_address; /* in the module */
    } frames[MAX_DEPARTURE_FRAMES];
} Departure;

enum { MAX_EDGES = 64, MAX_CONTENDERS = 64 };

/* One thread's part in a predicted cycle: where it took a lock, and where it took the next. */
typedef struct {
    uint32_t held_stack, wanted_stack;
} CycleEdge;

typedef uint64_t EdgeSet; /* a bit for each */

typedef struct {
    uint64_t address;
    bool is_shared;
} LockUse;

enum { CONTENDER_NONE, CONTENDER_HELD, CONTENDER_LOCKING };

/* A thread that has come to an edge's second lock. */
typedef struct {
    _Atomic uint32_t state;
    int32_t pid;
    EdgeSet edges; /* several, if their stacks are alike */
    LockUse held, wanted;
} Contender;

/* What one run of `heddle confirm` has come to. */
typedef struct {
    _Atomic EdgeSet arrived; /* at their first locks */
    _Atomic uint64_t held_ns;
    _Atomic uint32_t holds;
    _Atomic bool is_guarded; /* a spin lock, for adding and removing contenders */
    _Atomic uint64_t closed; /* a bit for each contender in a cycle of actual addresses */
    Contender contenders[MAX_CONTENDERS];
} Attempt;

typedef struct {
    uint64_t offset;
    uint32_t count;
} PlanTable;

typedef struct {
    uint64_t magic, bytes;
    /* heddle holds this robust mutex, so that the program goes free if heddle is killed. */
    pthread_mutex_t supervisor;
    _Atomic bool is_free;
    bool has_every_lock;
    uint64_t end_ns; /* of the recording */
    PlanTable stacks;
    /* A replay's. */
    PlanTable images, threads, objects, steps;
    Departure departure;
    bool keeps_going; /* a thread that departs is dropped, and the others are still steered */
    _Atomic uint32_t dropped_count;
    _Atomic uint32_t dropped[MAX_DROPPED]; /* 1 + a thread, or 0 while it is being added */
    /* A cycle's. */
    PlanTable edges;
    uint64_t hold_ns; /* the longest that a thread is held at a time */
    Attempt attempt;
} Plan;

/* Once its threads have been held for this long in all, a run is left alone. */
static inline uint64_t plan_hold_budget_ns(const Plan *plan)
{
    return 4 * plan->edges.count * plan->hold_ns;
}

#define PLAN_TABLE(plan, Type, table) ((Type *)((char *)(plan) + (plan)->table.offset))
#define plan_image(plan, index) (PLAN_TABLE(plan, SteeredImage, images) + (index))
#define plan_thread(plan, index) (PLAN_TABLE(plan, SteeredThread, threads) + (index))
#define plan_object(plan, index) (PLAN_TABLE(plan, SteeredObject, objects) + (index))
#define plan_stack(plan, index) (PLAN_TABLE(plan, const SteeredStack, stacks) + (index))
#define plan_step(plan, index) (PLAN_TABLE(plan, const Step, steps) + (index))
#define plan_edge(plan, index) (PLAN_TABLE(plan, const CycleEdge, edges) + (index))

/* After a departure by this thread, or by an unknown one for NO_ID. */
static inline void plan_let_go(Plan *plan, uint32_t thread)
{
    if (!plan->keeps_going) {
        plan->is_free = true;
    } else if (thread != NO_ID && !atomic_exchange(&plan_thread(plan, thread)->is_dropped, true)) {
        const uint32_t index = plan->dropped_count++;
        if (index < MAX_DROPPED)
            plan->dropped[index] = thread + 1;
        else
            plan->is_free = true;
    }
}
