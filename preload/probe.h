/* Records the entries, returns and tail jumps of functions that have probes. */
#pragma once

#include "preload/probe_kinds.h"
#include "preload/state.h"
#include "probe_frame.h"

#pragma GCC visibility push(hidden)

/* One visit to a stub. */
typedef struct {
    ProbeFrame *frame;
    ProbeKind kind;
    ProbeSite site;
    /* Of the function's return address. It is the same at a call's entry and at its exit. */
    uintptr_t address;
    /* What is to be published: the object at an entry, and else the return register. */
    uint64_t value;
    uint16_t argument; /* at an entry */
} ProbeCall;

/* For a kind with PROBE_HAS_HOOK. It is called at each site before that is published, on a thread
 * that has joined, and may change `value` and `argument`. It returns whether to publish; a call
 * whose entry is published needs its exit too. It may use vector registers, and must keep errno. */
typedef bool ProbeHook(ProbeCall *call);

#define KIND(name, ...) ProbeHook probe_hook_##name __attribute__((weak));
PROBE_KINDS
#undef KIND

/* Call it before the gate is opened. */
void probe_start(void);

#pragma GCC visibility pop
