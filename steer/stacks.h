/* The calling thread's stack, without the frames of this library and of the shim. */
#pragma once

#include "steer/functions.h"

void stacks_start(void);

/* Return addresses, innermost first. Returns how many. */
uint32_t stacks_take(uintptr_t *return_addresses, uint32_t room);

/* Whether the call was made by the stack's innermost instruction. It is quick. */
bool stacks_site_matches(const Call *call, const SteeredStack *stack);

/* Whether it was made from that whole stack. It unwinds only if the site matches. */
bool stacks_match(const Call *call, const SteeredStack *stack);
