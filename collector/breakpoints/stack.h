/* The stack of a thread that is held at a function's first instruction, walked from a copy. */
#pragma once

#include "collector/breakpoints/watched.h"
#include "collector/capture/saved_pointers.h"

typedef struct {
    uint32_t sites[MAX_FRAMES]; /* the function's callers, innermost first */
    uint64_t stack_pointers[MAX_FRAMES];
    uint64_t handle; /* the thread's */
    uint32_t count;
    uint32_t in_shim; /* how many of the first are the shim's */
    bool cut;
    uint64_t return_pc, return_sp; /* 0 if there is no caller */
    guint still_open;              /* how many of the thread's open calls it is inside */
    bool signalled;                /* a signal handler runs inside the last of those */
    SavedPointers pointers;
} Callers;

/* `module` and `address` say which function. */
void callers_walk(Callers *callers, WatchedThread *thread, const Registers *registers,
                  KnownModule *module, uint64_t address);

/* The stack without its first `skipped` callers. */
StackId callers_stack(const Callers *callers, const WatchedThread *thread, uint32_t skipped);
