/* Handles a thread's SIGTRAP. */
#pragma once

#include "collector/breakpoints/keeper/task.h"
#include "collector/ptrace/stops.h"

typedef enum {
    HIT_FOREIGN,  /* the signal is the program's own */
    HIT_IGNORED,  /* likewise, and it ignores those */
    HIT_PASSED,   /* the thread can go on */
    HIT_OVERTAKEN /* another stop came first, and was put back */
} HitOutcome;

HitOutcome hit_handle(Task *task, Stop stop);

/* Call this at each syscall stop. */
void hit_follow_handler(Task *task);

/* Whether the task has a SIGTRAP that is not yet reported, and would kill it if detached. */
bool hit_is_pending(const Task *task);

/* Reports a new image, and inserts the breakpoints that heddle orders. */
void hit_report_image(Task *task, pid_t exec_tid);
