/* What the analyses of locks start from. All of it outlives their results. */
#pragma once

#include "graphsh/locks/holds.h"

typedef struct {
    const CallTree *tree;
    const Objects *objects;
    const Holds *holds;
} LockFacts;

/* Whether a thread's lock calls were recorded with their locks. A text file has only stacks. */
static inline bool locks_were_watched(const TreeThread *thread)
{
    return thread->trace && trace_host(thread->trace)->groups & GROUP_LOCK;
}

static inline bool role_takes_lock(Role role)
{
    return role == ROLE_LOCK || role == ROLE_LOCK_SHARED;
}

/* The first thread to use it, which gives its process. */
static inline const TreeThread *lock_first_thread(const LockFacts *facts, ObjectId lock)
{
    return tree_thread(facts->tree,
                       tree_thread_of(facts->tree, objects_get(facts->objects, lock)->first));
}

/* The process image of a thread from a trace. */
static inline const TraceProcess *thread_image(const TreeThread *thread)
{
    return trace_process(thread->trace, trace_thread(thread->trace, thread->trace_thread)->process);
}

/* The process image that has a lock to itself, or NULL for one in shared memory. */
static inline const TraceProcess *lock_owning_image(const LockFacts *facts, ObjectId lock)
{
    return object_is_in_shared_memory(objects_get(facts->objects, lock))
               ? NULL
               : thread_image(lock_first_thread(facts, lock));
}
