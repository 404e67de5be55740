/* Moves what one Region's rings hold into the trace. Nothing in them is trusted. */
#pragma once

#include "collector/capture/task_table.h"
#include "collector/shim/remembered_stacks.h"
#include "collector/shim/ring_use.h"
#include "collector/shim/shared_memory.h"
#include "collector/shim/verifier.h"

typedef struct {
    uint32_t id;
    StackId stack;
} PassingStack;

/* The collector's own record of a ring. */
typedef struct {
    Ring *ring;
    uint64_t tail;
    uint64_t scanned; /* stack definitions before this position are known */
    uint64_t dropped, lost;
    uint64_t owner;
    uint64_t last_ns;
    RingUse use;
    bool busy; /* being drained, further up the call stack */
    TracedThread *thread;
    PassingStack passing[PASSING_STACKS];
} Lane;

typedef struct {
    Recording *recording;
    TaskTable *tasks;
    SharedMemory memory;
    Tracee *founder;       /* the image that joined; the others were forked from it */
    GHashTable *tracees;   /* by token */
    GHashTable *verifiers; /* by Tracee; each is made when it is first needed */
    GPtrArray *lanes;      /* by ring */
    RememberedStacks stacks;
    bool seeks_parent;
    uint64_t ringless, ringless_read_ns;
    ThreadId ringless_thread; /* stands in the trace for all threads that have no ring */
} Drain;

/* Takes over `founder`. The caller then makes `drain->memory`. */
void drain_start(Drain *drain, Tracee *founder);

/* The trace's stack for an id that a lane uses. */
StackId drain_stack(Drain *drain, const Lane *lane, uint32_t id);

void drain_all(Drain *drain);

/* Ends the threads and processes that have died, frees their rings, and shrinks the others. */
void drain_reap(Drain *drain);

/* Tells a trace that has just begun of the processes and threads that there are. */
void drain_restate(Drain *drain);

/* `ended` is false if its processes outlive the recording. */
void drain_finish(Drain *drain, bool ended);

/* The program has overwritten the shared memory. */
void drain_report_damage(Drain *drain);
