/* Tells the housekeeping of allocators, interpreters and language runtimes from a program's own
 * calls. It decides only what a full page leaves out first. */
#pragma once

#include "graphsh/model/tree.h"

bool runtime_made_call(const CallTree *tree, InvocationId call);
/* Whether an invocation is of an interpreter's or a runtime's own function. */
bool runtime_has_function(const CallTree *tree, InvocationId id);
