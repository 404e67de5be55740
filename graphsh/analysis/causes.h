/* What a trace says that each invocation was caused by: a thread's outermost invocation, by the
 * create, fork, spawn or exec call that began the thread. */
#pragma once

#include "graphsh/model/tree.h"

typedef struct Causes Causes;

Causes *causes_new(const CallTree *tree);
void causes_free(Causes *causes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Causes, causes_free)

/* Whether the input that this invocation came from records causes at all. */
bool causes_are_recorded(const Causes *causes, InvocationId id);
/* NO_ID if none is recorded. */
InvocationId causes_find(const Causes *causes, InvocationId effect);
