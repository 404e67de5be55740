/* The parts of causes_new(). */
#pragma once

#include "graphsh/causes/cause.h"
#include "graphsh/model/instant_locks.h"
#include "graphsh/objects/objects.h"

/* A later finding about an effect replaces an earlier one. With CAUSE_NONE, only its doubt does. */
typedef struct {
    InvocationId effect, cause;
    uint8_t kind, doubt;
} Finding;

static inline void findings_add(GArray *findings, InvocationId effect, InvocationId cause,
                                CauseKind kind, Doubt doubt)
{
    g_array_append_vals(findings, &(Finding){effect, cause, (uint8_t)kind, (uint8_t)doubt}, 1);
}

/* The beginnings and ends of threads and processes. */
void lifetimes_find(const CallTree *tree, GArray *findings);

/* What ended each wait for a lock, condition, semaphore or futex. */
void wakeups_find(const CallTree *tree, const Objects *objects, GArray *findings);
