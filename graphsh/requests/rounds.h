/* A thread that is told of a request through a pipe or eventfd may pass it on, find the next one
 * waiting, and pass that on too, all without being told again. What shows it is the shape of its
 * calls: it re-enters the function in which it was told, having unlocked or written since. */
#pragma once

#include "graphsh/requests/stints.h"

typedef struct Rounds Rounds;

Rounds *rounds_new(const CallTree *tree);
void rounds_free(Rounds *rounds);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rounds, rounds_free)

/* The thread was told of a request by `read`, which began `stint`. */
void rounds_begin(Rounds *rounds, StintId stint, InvocationId read);

/* Notes a thread's next call. True if it is in that stint, and does again what the thread did
 * before it came round, and so is for some other request. */
bool rounds_note_call(Rounds *rounds, StintId stint, InvocationId id);
