/* The second pass: what the whole trace shows of its threads' loops. It is learned for each stack,
 * so what one moment proves holds for every call from that stack. */
#pragma once

#include "graphsh/requests/stack_traits.h"

Loops loops_learn(const Evidence *evidence);
void loops_clear(Loops *loops);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Loops, loops_clear)
