/* What the threads of each node spend their lives in. */
#pragma once

#include "graphsh/topology/nodes.h"

/* By node, a GPtrArray of TreeFunction from the outside in: those of which one invocation holds
 * over a quarter of a thread's invocations, in most of the node's threads. None is a recorded call.
 * For a process's first thread, time spent waiting counts too.
 */
GPtrArray *trunks_find(const Nodes *nodes);
