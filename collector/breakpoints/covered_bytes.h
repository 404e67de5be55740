/* The bytes that a process's breakpoints cover. The keeper has its own list; with this one, heddle
 * can take them out if the keeper is killed. `memory` is the process's /proc/PID/mem. */
#pragma once

#include <glib.h>

typedef struct CoveredBytes CoveredBytes;

/* `parent` is that of the process that this one was forked from, or NULL. */
CoveredBytes *covered_bytes_new(const CoveredBytes *parent);
void covered_bytes_free(CoveredBytes *covered);

/* Call it before each Breakpoint is ordered. It also forgets code that has been unloaded. */
void covered_bytes_add(CoveredBytes *covered, int memory, const GArray *breakpoints);

void covered_bytes_restore(const CoveredBytes *covered, int memory);
