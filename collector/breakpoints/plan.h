/* Decides where in a process the breakpoints go: on the chosen functions that have no probe, and
 * without the shim on the boundaries too. */
#pragma once

#include "collector/breakpoints/watched.h"
#include "collector/probes/choice.h"

typedef struct Plan Plan;

/* A function that has a breakpoint in some process. */
typedef struct {
    KnownModule *module;
    uint64_t address;       /* in the module */
    const BoundaryRow *row; /* if the shim has one for it */
    bool in_system;         /* libc, the loader or a static program */
    bool chosen;            /* by the user; only then has it a `function` */
    GArray *loops;          /* uint64_t: its branches to its own start; NULL until it is set */
    TraceFunction function;
    BoundaryId boundary; /* NO_ID until its first hit */
} Watch;

Plan *plan_new(Code *code, Choice *choice);
void plan_free(Plan *plan);

Watch *plan_watch(const Plan *plan, uint32_t tag);

/* Each gives an array of Breakpoint: first for the loader's hook, then for the modules that are
 * loaded now. They can be slow, so call them without the recording's lock. */
GArray *plan_image(Plan *plan, WatchedThread *thread);
GArray *plan_modules(Plan *plan, WatchedThread *thread);

/* Drops what it knows of the modules that nothing holds. It holds those that have a Watch itself.
 * Call it with the lock. */
void plan_forget_unheld(Plan *plan);
