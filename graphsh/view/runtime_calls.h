/* Tells the housekeeping of allocators, interpreters and language runtimes from a program's own
 * calls. It decides only what a full page leaves out first. */
#pragma once

#include "graphsh/model/tree.h"

/* Whether a call is such a one's use of a lock, condition, semaphore or futex. */
bool runtime_synchronises(const CallTree *tree, InvocationId call);
/* Whether an invocation is of an interpreter's or a runtime's own function. */
bool runtime_has_function(const CallTree *tree, InvocationId id);
