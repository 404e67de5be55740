/* Who held each lock, and when. Finding that takes linear time. Times are as from tree_call().
 *
 * A condition wait ends one hold of its mutex and, if it returns, begins another. A try or timed
 * lock that fails begins none. */
#pragma once

#include "graphsh/completeness/stalls.h"
#include "graphsh/locks/hold.h"

typedef struct Holds Holds;

const Holds *context_holds(Context *context);

/* A call of a program's own lock function may be shown to have waited only by another's hold. This
 * gives such calls CALL_WAITED. Call it before any other analysis of the context's tree. */
void holds_mark_waits(Context *context, CallTree *tree);

uint32_t holds_count(const Holds *holds);
const Hold *holds_get(const Holds *holds, HoldId id);
/* How long it lasted, without its thread's stalls. */
uint64_t holds_duration_ns(const Holds *holds, const Hold *hold);

/* Each takes constant time, and gives NO_ID if there is none. */
HoldId holds_begun_by(const Holds *holds, InvocationId id);
HoldId holds_ended_by(const Holds *holds, InvocationId id);

/* Appends to `ids` the holds of a lock that overlap a span, earliest first, but for nested ones.
 * For the span of a wait, they are what it waited for. */
void holds_find_during(const Holds *holds, ObjectId lock, uint64_t start_ns, uint64_t end_ns,
                       GArray *ids);
