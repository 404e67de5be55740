/* The pointers that a call's frames held in their callee-saved registers. While a thread works for
 * a request, some of them lead to that request's own objects. */
#pragma once

#include "graphsh/model/tree.h"

/* Stands for an address in one process of one trace. The program uses an address again once it has
 * freed the object, so equal ids mean one object only within a request's lifetime. */
typedef uint32_t ContextPointerId;

/* Distinct and ascending; sets *count, which is 0 where none were taken. Takes constant time. */
const ContextPointerId *tree_context_pointers(const CallTree *tree, InvocationId id,
                                              uint32_t *count);

/* The stack that a call ran on: 0 for its thread's own, else an id that stands for a coroutine's,
 * in one process of one trace. A later coroutine may be given the same stack. It is one of the
 * call's context pointers, and is known only for calls that have context pointers, and is 0 for the
 * others, such as locks. Takes constant time. */
ContextPointerId tree_coroutine_of(const CallTree *tree, InvocationId id);
