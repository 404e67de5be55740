/* What a thread's SIGTRAP means. */
#pragma once

#include "collector/breakpoints/keeper/task.h"
#include "collector/ptrace/stops.h"

typedef enum {
    HIT_FOREIGN,  /* the signal is the program's own */
    HIT_IGNORED,  /* likewise, and it ignores those */
    HIT_PASSED,   /* the thread can go on */
    HIT_OVERTAKEN /* by another stop, which has been put back */
} HitOutcome;

HitOutcome hit_handle(Task *task, Stop stop);

/* At a stop for a system call. */
void hit_follow_handler(Task *task);

/* Whether a SIGTRAP has been raised in it and not yet reported. Untraced, it would die of that. */
bool hit_is_pending(const Task *task);

/* Tells heddle of a new image, and plants what it says. */
void hit_introduce(Task *task, pid_t exec_tid);
