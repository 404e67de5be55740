/* Where one piece of a thread's work ends and the next begins, when it does not wait between. */
#pragma once

#include "graphsh/requests/stack_traits.h"

/* The first call of the later piece: one after `earlier`, and `later` at the most. It keeps leading
 * and trailing stacks on their sides, then critical sections whole, and then lies as near the root
 * of the call tree as it can. Of equals it is the first or the last. */
CallIndex cuts_between(const Loops *loops, const ThreadCalls *calls, CallIndex earlier,
                       CallIndex later, bool prefers_first);

/* A thread that `read` told of some work may find more without being told again. This is the call,
 * before `end`, at which it has passed the first on and re-enters the function that it was told in;
 * or NO_ID. */
CallIndex cuts_next_iteration(const ThreadCalls *calls, CallIndex read, CallIndex end);
