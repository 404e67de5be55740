/* Runs a function on expressions, each block once and in order. What a loop changes becomes a new
 * atom at its head; the run is repeated until all such places are known. */
#pragma once

#include "collector/loops/listing.h"
#include "collector/loops/nesting.h"
#include "collector/loops/ranges.h"

typedef struct {
    NestedLoop span;
    const Fact *entry_facts;
    const Fact *return_facts; /* what holds whenever it jumps back to its head */
    Rounds *rounds;           /* for the caller to fill in */
} ExecutedLoop;

typedef struct {
    const Effect *effect;
    uint32_t position; /* of its block */
    bool is_repeat;    /* or else a call */
    const Fact *facts;
    Value values[SUMMARY_ARGUMENTS]; /* a call's arguments, or first a repeat's counter */
} ExecutedStep;

typedef struct {
    Values *values;
    GArray *loops; /* ExecutedLoop, by head */
    GArray *steps; /* ExecutedStep, by position */
} Execution;

/* NULL if the loops did not settle. */
Execution *execution_run(const Nesting *nesting, const Listing *listing,
                         const GArray *private_slots);
void execution_free(Execution *execution);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Execution, execution_free)
