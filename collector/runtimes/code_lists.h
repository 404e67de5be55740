/* Reads the two kinds of file in which a JIT compiler lists its code for Linux's perf: a map, with
 * a line "START SIZE NAME" for each piece, and jitdump. Either may still be growing. */
#pragma once

#include "collector/runtimes/code_history.h"

#include <stdio.h>

/* Each reads on from the file's position, and leaves that after the last whole entry. */

/* The lines were written between these two times. */
void code_list_read_map(FILE *file, CodeHistory *history, uint64_t earliest_ns, uint64_t latest_ns);

/* `names` keeps the name of each piece by its index, for the records of moves. A writer that stops
 * in mid-record has more in its buffer, so this returns the time up to which the history is
 * complete: UINT64_MAX if it is whole. */
uint64_t code_list_read_dump(FILE *file, CodeHistory *history, GHashTable *names);
