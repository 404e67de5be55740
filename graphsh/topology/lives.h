/* Every thread of everything loaded: who made it, and when it lived. Unlike the call tree, this has
 * the threads and processes that made no recorded call. */
#pragma once

#include "graphsh/model/bitset.h"
#include "graphsh/model/tree.h"

typedef uint32_t LifeId;

typedef struct {
    const Trace *trace; /* NULL for a thread from a text file */
    ThreadId trace_thread;
    TreeThreadId thread; /* NO_ID if it made no call */
    LifeId leader;       /* the first thread of its process image; itself, from a text file */
    /* An image that does nothing but exec is only the beginning of the next one. It then names that
     * one here, which takes over its creator and start. Otherwise this is its own id. */
    LifeId becomes;
    LifeId creator;        /* or NO_ID */
    InvocationId creation; /* the create, fork, spawn or exec; NO_ID if that was not seen */
    TreeFunctionId entry;  /* its start routine or main, or NO_ID */
    const char *program;   /* without its folder, or "" */
    const char *name;      /* or "" */
    bool is_main;          /* the first thread of a process whose program is known */
    uint64_t start_ns, end_ns;
    uint64_t cpu_ns;  /* 0 if unknown */
    bool has_all_cpu; /* otherwise cpu_ns is from some time before its end */
    bool has_exited;  /* by itself, and not with its process */
} Life;

typedef struct {
    const CallTree *tree;
    Life *all;
    uint32_t count;
    LifeId *of_thread; /* by TreeThreadId */
    GPtrArray *traces; /* whose lives are adjacent, in this order */
} Lives;

Lives *lives_new(const CallTree *tree);
void lives_free(Lives *lives);

/* The lives that some invocations have something of. A thread that made no call is among them with
 * the call that made it or, if there is none, with the whole of the input. */
Bitset *lives_within(const Lives *lives, const Bitset *invocations);

/* The one that an invocation belongs to, after `becomes`. */
static inline LifeId lives_of_invocation(const Lives *lives, InvocationId id)
{
    return lives->all[lives->of_thread[tree_thread_of(lives->tree, id)]].becomes;
}
