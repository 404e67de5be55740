/* A task is a thread of any loaded input, with its creator and its lifetime. Unlike the call tree,
 * the tasks include the threads and processes that made no recorded call. */
#pragma once

#include "graphsh/model/bitset.h"
#include "graphsh/model/tree.h"

typedef uint32_t TaskId;

typedef struct {
    const Trace *trace; /* NULL for a thread from a text file */
    ThreadId trace_thread;
    TreeThreadId thread; /* NO_ID if it made no call */
    TaskId leader;       /* the first thread of its process image; itself, from a text file */
    /* An image that does nothing but exec is only the beginning of the next one. It then names that
     * one here, which takes over its creator and start. Otherwise this is its own id. */
    TaskId becomes;
    TaskId creator;           /* or NO_ID */
    InvocationId creation;    /* the create, fork, spawn or exec; NO_ID if that was not seen */
    TreeFunctionId entry;     /* its start routine or main, or NO_ID */
    const char *program;      /* without its folder, or "" */
    const char *process_name; /* as ps shows it, or "" */
    const char *name;         /* or "" */
    bool is_main;             /* the first thread of a process whose program is known */
    uint64_t start_ns, end_ns;
    uint64_t cpu_ns;  /* 0 if unknown */
    bool has_all_cpu; /* otherwise cpu_ns is from some time before its end */
    bool has_exited;  /* by itself, and not with its process */
} Task;

typedef struct {
    const CallTree *tree;
    Task *all;
    uint32_t count;
    TaskId *of_thread; /* by TreeThreadId */
    GPtrArray *traces; /* whose tasks are adjacent, in this order */
} Tasks;

Tasks *tasks_new(const CallTree *tree);
void tasks_free(Tasks *tasks);

/* The tasks that `invocations` belong to. A task that made no call is included if the call that
 * created it is, or, where that is unknown, if all invocations are. */
Bitset *tasks_within(const Tasks *tasks, const Bitset *invocations);

/* The one that an invocation belongs to, after `becomes`. */
static inline TaskId tasks_of_invocation(const Tasks *tasks, InvocationId id)
{
    return tasks->all[tasks->of_thread[tree_thread_of(tasks->tree, id)]].becomes;
}
