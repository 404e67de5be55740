/* The functions that a call through a slot of an object's table may lead to. */
#pragma once

#include "collector/scan/bindings.h"
#include "register_values.h"

typedef struct VirtualCalls VirtualCalls;

/* It borrows its arguments. */
VirtualCalls *virtual_calls_new(const LinkedModule *modules, ModuleCode *const *codes, size_t count,
                                Bindings *bindings);
void virtual_calls_free(VirtualCalls *calls);

/* Machine code has no types, so it is that slot of every table, unless a virtual method calls
 * another on its own object: then only of the tables that have the caller, and of their classes'
 * subtypes. NULL if no table has such a slot, or the module has no C++. Borrowed. */
const Callee *virtual_calls_find(VirtualCalls *calls, FunctionKey caller, VirtualCall call);
