/* Runs numbered jobs on several processors. */
#pragma once

#include <stdint.h>

/* Calls `run` once for each index below `count`, lowest first, on at most `most_threads` threads
 * and no more than there are processors. The caller's is one of them. */
void parallel_for(uint32_t count, uint32_t most_threads, void (*run)(void *data, uint32_t index),
                  void *data);

/* The processors that this process may run on. */
uint32_t parallel_processors(void);
