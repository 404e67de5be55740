/* Watches a replay, says how it went, and lets the program go when it cannot or need not go on. */
#pragma once

#include "common/steering.h"

typedef struct {
    Plan *plan;
    const char *trace;
    uint64_t patience_ns;
    uint32_t taken;   /* steps, at the last look */
    uint64_t idle_ns; /* since one was taken, not counting while the program was stopped */
    uint32_t dropped; /* threads that have been reported so */
    bool is_over;     /* no step is left to take */
} ReplayProgress;

/* Call it every few hundredths of a second, with the time since the last call. */
void replay_progress_look(ReplayProgress *progress, uint64_t elapsed_ns);

/* Once the program has ended. False if no part of it was steered. */
bool replay_progress_finish(ReplayProgress *progress);
