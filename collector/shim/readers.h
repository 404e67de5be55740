/* What the collector knows of one Region and each of its rings. */
#pragma once

#include "collector/capture/task_table.h"
#include "collector/shim/guest_listeners.h"
#include "collector/shim/pending_context.h"
#include "collector/shim/probed_calls.h"
#include "collector/shim/remembered_stacks.h"
#include "collector/shim/ring_use.h"
#include "collector/shim/shared_memory.h"

typedef struct {
    uint32_t id;
    StackId stack;
    StackOutline outline;
} PassingStack;

/* A SLOT_ASK_UNNEEDED that has yet to be answered. */
typedef struct {
    uint32_t number; /* 0 if there is none */
    BoundaryId boundary;
    bool is_due; /* every ring has been drained since, or is about to be */
} SkipQuestion;

/* The collector's private state for one ring. */
typedef struct {
    Ring *ring;
    uint64_t tail;
    uint64_t scanned[2]; /* the definitions of stacks, and of sites, are known up to these */
    uint64_t dropped, lost;
    uint64_t owner, process; /* tokens */
    SkipQuestion question;
    uint64_t last_ns;
    RingUse use;
    bool busy;            /* being drained, further up the call stack */
    bool is_among_losses; /* slots may be missing between those that are being read */
    TracedThread *thread;
    PassingStack passing[PASSING_STACKS];
    PendingContext *context; /* NULL until the ring has carried one */
    ProbedCalls *probed;     /* NULL until its thread has passed a probe */
} RingReader;

typedef struct {
    Recording *recording;
    TaskTable *tasks;
    ProbeTable *probes;
    GuestListeners *guests; /* may be NULL */
    SharedMemory memory;
    Tracee *root;          /* the image that joined; the others were forked from it */
    GHashTable *tracees;   /* by token */
    GHashTable *verifiers; /* by Tracee; each is made when it is first needed */
    GPtrArray *readers;    /* by ring */
    RememberedStacks stacks;
    GHashTable *own_sites; /* our numbers for the sites that the shim has numbered */
    PayloadKeys *keys;
    bool seeks_parent, has_questions;
    uint64_t ringless, ringless_read_ns;
    ThreadId ringless_thread; /* stands in the trace for all threads that have no ring */
} Drain;
