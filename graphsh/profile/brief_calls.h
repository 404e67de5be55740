/* Where a whole module is watched, most calls say nothing: those that took little of the time. */
#pragma once

#include "graphsh/model/durations.h"
#include "graphsh/model/graph.h"

/* Hides the watched calls that took little time, and have nothing else that is recorded beneath
 * them. Adds them to `hidden`. Returns the watched calls that are left only as callers.
 * Takes linear time. */
Bitset *brief_calls_hide(Graph *graph, const Durations *durations, Bitset *hidden);
