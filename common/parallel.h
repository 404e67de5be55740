/* Runs numbered jobs on several processors. */
#pragma once

#include <stdint.h>

/* Calls `run` once for each index below `count`, lowest first, on at most `most_threads` threads
 * and no more than there are processors. The caller's is one of them. */
void parallel_for(uint32_t count, uint32_t most_threads, void (*run)(void *data, uint32_t index),
                  void *data);

/* The processors that this process may run on. */
uint32_t parallel_processors(void);

/* The numbers from `first` up to `end`. Parts are in order, and `index` counts them from 0. */
typedef struct {
    uint32_t index, first, end;
} ParallelPart;

enum { PARALLEL_MOST_PARTS = 8 };

/* Divides the numbers below `count` into one part or more, of at least `least` each if there are
 * several, and calls `run` for those on several processors. Returns how many parts there were,
 * which does not depend on the machine. */
uint32_t parallel_divide(uint32_t count, uint32_t least, void (*run)(void *data, ParallelPart part),
                         void *data);
