/* The threads that the keeper traces. */
#pragma once

#include "collector/breakpoints/keeper/sigtrap.h"
#include "collector/ptrace/restart.h"

enum { MAX_UNDONE = 8 };

/* A hit that is no new call: its function has looped, or a signal came before its instruction. */
typedef struct {
    uint64_t address, sp;
    bool in_handler; /* which may jump away, so that the next hit here is another call */
} Undone;

typedef struct {
    pid_t pid, tid;
    Space *space;
    Restart restart;
    Sigtrap sigtrap;
    uint64_t awaited;    /* what its debug register holds, or 0 */
    bool owes_step_trap; /* a single step's SIGTRAP is still on its way */
    uint64_t lost, lost_since_ns;
    uint64_t held_from_us, held_until_us; /* its last stop at a breakpoint, until that is told */
    Undone undone[MAX_UNDONE];
    unsigned next_undone;
    unsigned stops_to_follow;  /* at system calls, looking for a handler's return */
    unsigned stops_to_hook;    /* likewise, looking for a hooked function's call */
    int64_t followed_until_us; /* every system call of it is, as ignored signals are arriving */
} Task;

#define TASK_TARGET(task) (&(Target){(task)->pid, (task)->tid, (task)->space->memory})

/* Takes over a hold on `space`. The caller begins its `sigtrap`. */
Task *task_new(pid_t pid, pid_t tid, Space *space);
Task *task_find(pid_t tid);
void task_free(Task *task);

GList *tasks_list(void);
