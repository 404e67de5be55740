/* A function that ends in a tail call to a boundary is only a library's name for that boundary. */
#pragma once

#include "graphsh/model/tree.h"

/* The invocation of such a wrapper around a recorded call, or else the call itself. */
static inline InvocationId wrapped_call(const CallTree *tree, InvocationId call)
{
    const InvocationId caller = tree_parent_of(tree, call);
    return caller != NO_ID && tree_site(tree, tree_site_of(tree, caller))->flags & FRAME_RECOVERED
               ? caller
               : call;
}
