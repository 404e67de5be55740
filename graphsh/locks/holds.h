/* Who held each lock, and when. Finding that takes linear time. Times are as from tree_call().
 *
 * A condition wait ends one hold of its mutex and, if it returns, begins another. A try or timed
 * lock that fails begins none. */
#pragma once

#include "graphsh/locks/hold_table.h"

const Holds *context_holds(Context *context);

/* A call of a program's own lock function may be shown to have waited only by another's hold. This
 * gives such calls CALL_WAITED. Call it before any other analysis of the context's tree. */
void holds_mark_waits(Context *context, CallTree *tree);

/* NO_ID if there is none. Takes constant time. */
HoldId holds_ended_by(const Holds *holds, InvocationId id);
