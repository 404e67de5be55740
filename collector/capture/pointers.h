/* Finds the global pointers of one process that lead to its locks, from copies of its data. A
 * pointer that is seen with two values is not used to name a lock. */
#pragma once

#include "collector/symbols/variables.h"
#include "trace/vocabulary.h"

typedef struct Pointers Pointers;

/* A copy of some of a module's data. */
typedef struct {
    Variables *variables;
    uint64_t bias;
    uint64_t start; /* in the module */
    const uint8_t *bytes;
    size_t size;
    uint64_t time_ns;
} DataCopy;

typedef struct {
    uint64_t serial; /* 0 until the caller gives it one */
    TracePointer pointer;
} PointerName;

Pointers *pointers_new(void);
void pointers_free(Pointers *pointers);

/* Takes over an array of the addresses at which objects have been used since the last time. */
void pointers_set_fresh(Pointers *pointers, GArray *addresses);

/* Adds to `changed` each PointerName that this makes or alters. They last until pointers_free(). */
void pointers_examine(Pointers *pointers, const DataCopy *copy, GPtrArray *changed);
