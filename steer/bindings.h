/* Where this process has each of the plan's objects, as learned at its first use. A forked child
 * learns afresh. */
#pragma once

#include "steer/session.h"

bool bindings_start(void);

/* 0 until it is bound. */
uintptr_t bindings_address(uint32_t object);

/* The object that is known to lie there still, or NO_ID. */
uint32_t bindings_object(uintptr_t address);

/* False if the object is known to be elsewhere, or another to be there. */
bool bindings_bind(uint32_t object, uintptr_t address);
