/* Where a thread's work for one request ends and that for the next begins, when it does not wait
 * between them. The times when it did wait show which stacks open work and which close it. */
#pragma once

#include "graphsh/requests/stints.h"

typedef struct {
    const Stints *stints;
    Bitset *opening, *closing; /* places */
} Seams;

void seams_init(Seams *seams, const Stints *stints);
void seams_clear(Seams *seams);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Seams, seams_clear)

/* Each of these takes two calls of one thread, and looks at those between them. */

void seams_learn_opening(Seams *seams, InvocationId wait, InvocationId read);
void seams_learn_closing(Seams *seams, InvocationId reply, InvocationId wait);

/* The first of the calls that lead up to `later`, which may be that itself. */
InvocationId seams_find_opening(const Seams *seams, InvocationId earlier, InvocationId later);
/* The same, where calls in the same branch of the call tree as `later` go with it too. */
InvocationId seams_find_branch(const Seams *seams, InvocationId earlier, InvocationId later);
/* The first call that is no clearing up after `reply`. */
InvocationId seams_find_end(const Seams *seams, InvocationId reply, InvocationId later);
