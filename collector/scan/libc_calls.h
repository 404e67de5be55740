/* What a scan must know of libc's functions, beyond the table of boundaries. */
#pragma once

#include "collector/capture/boundaries.h"

enum { NO_ARGUMENT = -1 };

typedef struct {
    const BoundaryRow *boundary; /* or NULL */
    int passes;                  /* the position of a function among its arguments, from 0 */
    bool
        calls_back; /* before it returns, it may run that function, or else any that it was given */
    bool starts_main;
    bool only_computes; /* it calls no boundary, and nothing of the program's */
} LibcCall;

/* LibcCall by symbol, for g_hash_table_unref(). */
GHashTable *libc_calls_new(void);
