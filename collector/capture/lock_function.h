/* What one of a program's own lock functions does, and how a trace has its calls. */
#pragma once

#include "preload/probe_kinds.h"
#include "trace/vocabulary.h"

#include <glib.h>

typedef enum {
    LOCK_ALWAYS_SUCCEEDS,
    LOCK_NEVER_SUCCEEDS,
    LOCK_RETURNS_TRUE, /* these three say how it reports success */
    LOCK_RETURNS_FALSE,
    LOCK_RETURNS_ZERO,
} LockReturn;

typedef struct {
    char *pattern;
    char *symbol_part; /* as in a ProbeRequest */
    ProbeKind kind;
    Role role;
    uint32_t flags; /* BoundaryFlags */
    bool is_shared_by_argument;
    LockReturn returns;
    int failure;           /* the error number that stands for its failure */
    GPtrArray *name_lines; /* GStrv: the words of each `names` line of its file; or NULL */
} LockFunction;

/* The same function when it locks for reading. The copy borrows from `function`. */
static inline LockFunction lock_function_shared(const LockFunction *function)
{
    LockFunction shared = *function;
    if (function->role == ROLE_LOCK)
        shared.role = ROLE_LOCK_SHARED;
    else
        shared.flags ^= BOUNDARY_TAKES_EXCLUSIVE | BOUNDARY_TAKES_SHARED;
    return shared;
}

/* A call's result in a trace, from the return register. */
static inline int64_t lock_function_result(const LockFunction *function, uint64_t returned)
{
    const bool is_true = (uint8_t)returned != 0;
    const bool succeeded = function->returns == LOCK_ALWAYS_SUCCEEDS ||
                           (function->returns == LOCK_RETURNS_TRUE && is_true) ||
                           (function->returns == LOCK_RETURNS_FALSE && !is_true) ||
                           (function->returns == LOCK_RETURNS_ZERO && (uint32_t)returned == 0);
    return succeeded ? 0 : -function->failure;
}
