/* What objects.c finds out about each object, for object_names.c to name it by. */
#pragma once

#include "graphsh/objects/object.h"
#include "graphsh/objects/wrappers.h"

typedef struct {
    Object object;
    const Trace *trace;
    ProcessId process;    /* of its first call, as `trace` is */
    ObjectId former;      /* the one before it at its address, or NO_ID */
    ObjectId original;    /* the one that a fork copied it from, or NO_ID */
    uint32_t mapping;     /* the index of the one that it lies in, or NO_ID */
    uint32_t layout;      /* layouts_advance() when that was last checked */
    InvocationId last;    /* its latest call, unless it is initialised or in shared memory */
    const char *own_name; /* the program's own name for it, or NULL */
    bool is_own_lock;
    bool initialised;          /* by its first call */
    bool destroyed;            /* by its last */
    uint64_t origin_ns;        /* of `trace`, on the clock of tree_call() */
    uint64_t first_ns, end_ns; /* since then; the end is UINT64_MAX while it lasts */
} Life;

/* Fills in the naming, stem and ordinal of each Life in `lives`, with text from `strings`. */
void object_names_give(const CallTree *tree, Wrappers *wrappers, GArray *lives,
                       GStringChunk *strings);
