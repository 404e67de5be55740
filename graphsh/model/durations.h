/* How long invocations took. A probe gives a watched call's true end or an upper bound; of any
 * other invocation, the calls beneath it give a lower bound. */
#pragma once

#include "graphsh/model/bitset.h"
#include "graphsh/model/context.h"

/* Bits. A sum has those of all its terms, and with both it is only an estimate. */
typedef enum { DURATION_EXACT = 0, DURATION_AT_MOST = 1, DURATION_AT_LEAST = 2 } DurationBounds;

typedef struct {
    uint64_t start_ns, end_ns; /* as from tree_call(); both 0 if no call was recorded in it */
    DurationBounds bounds;
} Duration;

typedef struct Durations Durations;

/* Takes linear time, and 17 bytes an invocation. */
Durations *durations_find(const CallTree *tree);
void durations_free(Durations *durations);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Durations, durations_free)
const Durations *context_durations(Context *context);

Duration durations_of(const Durations *durations, InvocationId id);

/* The same without Durations. `last_ns` is the latest of the next, over the calls at or beneath it.
 */
Duration duration_seen_until(const CallTree *tree, InvocationId id, uint64_t last_ns);
/* The latest time at which a recorded call is known to have been under way. */
uint64_t call_last_seen_ns(const CallTree *tree, InvocationId id);

/* Of a probed call, or of a timed call within one: its duration without those of the others beneath
 * it. Else 0. The sum over a probed call with a true end, and all beneath it, is its duration. */
uint64_t durations_self_ns(const Durations *durations, InvocationId id);
/* What makes that inexact: its own end, or the end of a call that was taken from it. */
DurationBounds durations_self_bounds(const Durations *durations, InvocationId id);

/* Whether these invocations have calls of so many watched functions that the user cannot have meant
 * each of them, as when a whole module is watched. With NULL it looks at all. */
bool durations_are_of_many_functions(const CallTree *tree, const Bitset *invocations);

/* "", "at most ", "at least " or "about ". */
const char *duration_bounds_words(DurationBounds bounds);
/* For JSON: NULL, "upper", "lower" or "both". */
const char *duration_bounds_name(DurationBounds bounds);
