/* Which module lay where in each process of one trace, as time goes on. */
#pragma once

#include "trace/trace.h"

typedef struct Layouts Layouts;

Layouts *layouts_new(const Trace *trace);
void layouts_free(Layouts *layouts);

/* Moves on to a later time. Returns a number that changes whenever a layout does. */
uint32_t layouts_advance(Layouts *layouts, uint64_t time_ns);

/* The index of the mapping that holds an address now, or NO_ID. */
uint32_t layouts_find(const Layouts *layouts, ProcessId process, uint64_t address);
/* The time of the first change that is not yet applied, or UINT64_MAX. */
uint64_t layouts_next_change_ns(const Layouts *layouts);
