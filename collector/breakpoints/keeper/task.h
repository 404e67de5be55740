/* The threads that the keeper traces. */
#pragma once

#include "collector/breakpoints/keeper/sigtrap.h"
#include "collector/ptrace/restart.h"

enum { MAX_REPEATS = 8 };

/* A hit that is no new call: its function has looped, or a signal came before its instruction. */
typedef struct {
    uint64_t address, sp;
    bool in_handler; /* which may jump away, so that the next hit here is another call */
} RepeatedHit;

typedef struct {
    pid_t pid, tid;
    Traps *traps;
    Restart restart;
    Sigtrap sigtrap;
    uint64_t awaited;      /* what its debug register holds, or 0 */
    bool has_step_pending; /* a single step's SIGTRAP is still on its way */
    uint64_t lost, lost_since_ns;
    uint64_t held_from_us, held_until_us; /* its last stop at a breakpoint, until reported */
    RepeatedHit repeats[MAX_REPEATS];
    unsigned next_repeat;
    unsigned stops_to_follow;  /* at system calls, looking for a handler's return */
    unsigned stops_to_hook;    /* likewise, looking for a hooked function's call */
    int64_t followed_until_us; /* until then, all of its system calls are followed */
} Task;

#define TASK_TARGET(task) (&(Target){(task)->pid, (task)->tid, (task)->traps->memory})

/* Takes over a reference to `traps`. The caller initialises its `sigtrap`. */
Task *task_new(pid_t pid, pid_t tid, Traps *traps);
Task *task_find(pid_t tid);
void task_free(Task *task);

GList *tasks_list(void);

/* Loops over a copy of the list, so the body may free `task`, but no other. */
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare
#define TASKS_FOR_EACH(task)                             \
    g_autoptr(GList) task##s = tasks_list();             \
    for (Task * task; task##s && (task = task##s->data); \
         task##s = g_list_delete_link(task##s, task##s))
// NOLINTEND(bugprone-macro-parentheses)
