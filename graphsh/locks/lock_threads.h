/* The threads and processes that locks belong to. */
#pragma once

#include "graphsh/locks/holds.h"

/* Whether a thread's lock calls were recorded with their locks. A text file has only stacks. */
static inline bool locks_were_watched(const TreeThread *thread)
{
    return thread->trace && trace_host(thread->trace)->groups & GROUP_LOCK;
}

/* The first thread to use a lock, which gives the lock's process. */
static inline const TreeThread *lock_first_thread(Context *context, ObjectId lock)
{
    return tree_thread(
        context->tree,
        tree_thread_of(context->tree, objects_get(context_objects(context), lock)->first));
}

/* The process image of a thread from a trace. */
static inline const TraceProcess *thread_image(const TreeThread *thread)
{
    return trace_process(thread->trace, trace_thread(thread->trace, thread->trace_thread)->process);
}

/* The process image that has a lock to itself, or NULL for one in shared memory. */
static inline const TraceProcess *lock_owning_image(Context *context, ObjectId lock)
{
    return object_is_in_shared_memory(objects_get(context_objects(context), lock))
               ? NULL
               : thread_image(lock_first_thread(context, lock));
}
