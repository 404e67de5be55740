/* A window hides the requests that its edges cut, and a short one shows too little to learn from.
 * This puts in doubt the requests whose work or parent may be wrong for that. */
#pragma once

#include "graphsh/requests/stack_traits.h"

/* The requests have their parents. */
void window_doubts_raise(const Evidence *evidence, const Loops *loops);
