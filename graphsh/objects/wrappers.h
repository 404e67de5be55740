/* Tells the functions that merely wrap a lock from those that use one. */
#pragma once

#include "graphsh/model/tree.h"

typedef struct Wrappers Wrappers;

Wrappers *wrappers_new(const CallTree *tree);
void wrappers_free(Wrappers *wrappers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Wrappers, wrappers_free)

/* The nearest of a boundary call's callers that is no wrapper, nor an allocator that makes a lock.
 * With no caller, its own function. */
TreeFunctionId wrappers_find_user(Wrappers *wrappers, InvocationId call);
/* Whether its name, and not only its calls, makes it a wrapper. */
bool wrappers_is_named_as_one(Wrappers *wrappers, TreeFunctionId function);
