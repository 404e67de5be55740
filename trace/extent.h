/* What makes a complete trace of a file that is still being written. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t first_kept; /* the sections before this offset are left out */
    uint64_t size;
    GBytes *ending; /* follows those bytes */
} TraceExtent;
