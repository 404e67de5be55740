/* The holds of a program's own locks. Any acquire or release of these may be missing from the
 * trace, because it was inlined or has no probe. So a hold has a length only where the trace bears
 * it out; otherwise it ends where it began. */
#pragma once

#include "graphsh/completeness/coverage.h"
#include "graphsh/locks/hold.h"

typedef struct OwnHolds OwnHolds;

/* `holds` is the array of Hold that the caller appends to, in order of start. */
OwnHolds *own_holds_new(const CallTree *tree, const Objects *objects, const Coverage *coverage,
                        GArray *holds);
void own_holds_free(OwnHolds *own);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OwnHolds, own_holds_free)

/* The next four are called in order of time. */

/* Every call on such a lock, before what it does. */
void own_holds_see_call(OwnHolds *own, InvocationId id, const TreeCall *call);
/* A hold that was just appended, and lasts as long as its thread was recorded. */
void own_holds_begin(OwnHolds *own, HoldId id);
/* Returns the hold that the call ends, or NO_ID. */
HoldId own_holds_release(OwnHolds *own, InvocationId id, const TreeCall *call, ObjectId lock);
void own_holds_release_all(OwnHolds *own, InvocationId id, const TreeCall *call);

/* Shortens the holds that are in doubt. Returns the InvocationIds of the calls that found their
 * lock held, and have no CALL_WAITED. */
GArray *own_holds_finish(OwnHolds *own);
