/* The places at which stopped threads will go on running code: at once, when a signal handler
 * returns, or when a call does. */
#pragma once

#include "collector/attach/walker.h"

typedef struct {
    uint64_t pc;
    uint64_t moved_pc; /* where it is to go on instead, or 0 */
    SeizedThread *thread;
    uint64_t saved_at; /* where a signal frame has it; else 0 */
    bool is_return_address;
    bool is_in_system_call; /* which the kernel may make again, by going back one instruction */
} ResumePoint;

/* ResumePoint, for every thread. All must be stopped. */
GArray *resume_points_find(Seized *seized, Walker *walker);

/* Moves each point that has a `moved_pc`. None of those may be a return address. */
bool resume_points_move(const GArray *points, const Remote *remote);
