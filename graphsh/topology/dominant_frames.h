/* What the threads of each node spend their time in. */
#pragma once

#include "graphsh/topology/node_table.h"

/* By node, a GPtrArray of TreeFunction from the outside in: those of which one invocation holds
 * over a quarter of a thread's invocations, in most of the node's threads. None is a recorded call.
 * For a process's first thread, time spent waiting counts too.
 */
GPtrArray *dominant_frames_find(const Nodes *nodes);

/* By node, a TreeFunction or NULL: of the outermost named functions below its threads' start
 * routines, the one beneath which they wait longest. */
GPtrArray *dominant_frames_find_waiting(const Nodes *nodes);
