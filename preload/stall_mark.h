/* Lets programs that share no memory learn that the collector has kept one of them waiting in vain.
 *
 * The mark is a socket with an abstract name, sent over a connection that the collector has yet to
 * accept. So it lasts exactly until the collector runs again, or dies. Anyone can make one, and it
 * therefore only shortens a wait. */
#pragma once

#include "preload/state.h"

#pragma GCC visibility push(hidden)

bool stall_mark_is_set(void);
void stall_mark_set(long connection);

#pragma GCC visibility pop
