/* From what a trace says of one of its threads to that thread in the tree. */
#pragma once

#include "graphsh/model/tree.h"

typedef struct {
    GPtrArray *traces; /* each that has a thread in the tree */
    GHashTable *ids;
} TracedThreads;

TracedThreads traced_threads_index(const CallTree *tree);
void traced_threads_clear(TracedThreads *threads);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TracedThreads, traced_threads_clear)

/* NO_ID if it is not in the tree. */
TreeThreadId traced_threads_find(const TracedThreads *threads, const Trace *trace, ThreadId thread);
