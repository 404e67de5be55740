/* Writes the stub of each region of a module, for one placement. */
#pragma once

#include "collector/probes/probe_placement.h"
#include "collector/probes/regions.h"
#include "stub_code.h"

typedef struct {
    uint64_t original, moved;
} MovedAddress;

/* Addresses are the process's. */
typedef struct {
    StubCode code;
    GArray *starts; /* uint64_t: of each stub, ascending */
    GArray *heads;  /* MovedAddress, ascending: each region and its stub */
    GArray *moved;  /* MovedAddress, ascending: each instruction, with the probes before it */
} Stubs;

/* `regions` is by address, and refers to `instructions`. */
Stubs *stubs_write(const GArray *regions, const GArray *instructions, ProbePlacement placement);
void stubs_free(Stubs *stubs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stubs, stubs_free)

uint64_t stubs_of_region(const Stubs *stubs, uint64_t start);

/* Where the instruction at `address` has moved to, or else `address`. */
uint64_t stubs_moved(const Stubs *stubs, uint64_t address);
