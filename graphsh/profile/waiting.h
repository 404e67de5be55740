/* How long recorded calls kept their threads waiting. No moment of a thread counts twice. */
#pragma once

#include "graphsh/model/tree.h"

typedef struct Waiting Waiting;

typedef enum {
    WAITING_ANY,       /* in every call that can block, for work as much as for a lock */
    WAITING_FOR_LOCKS, /* for a mutex, rwlock or spinlock that was not free */
} WaitingKind;

/* One pass over the tree, which outlives the result. */
Waiting *waiting_new(const CallTree *tree, WaitingKind kind);
void waiting_free(Waiting *waiting);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Waiting, waiting_free)

/* A call that never returned waited until its thread made another call, was sampled outside it,
 * lost events or ended, or else until the trace did. A wait inside another, in a signal handler, is
 * part of the outer one and gives 0. So does all that is no recorded call. */
uint64_t waiting_ns(const Waiting *waiting, InvocationId id);

/* On the clock of tree_call(). */
typedef struct {
    uint64_t start_ns, end_ns;
} TimeWindow;

#define ALL_TIME ((TimeWindow){0, UINT64_MAX})

uint64_t waiting_ns_within(const Waiting *waiting, InvocationId id, TimeWindow window);
bool waiting_can_block(Role role);

/* When a recorded thread, its process or its trace ended, on the clock of tree_call(). */
uint64_t waiting_thread_end_ns(const TreeThread *thread);
