/* A hand-off through a queue without a lock shows only when the taker has to be woken. The requests
 * for which it did show tell which others may have gone the same way. */
#pragma once

#include "graphsh/requests/paths.h"

/* Sets `may_be_partial` where a thread put a request aside, and read and answered it from the same
 * stacks as one that it was seen to pass to another thread and get back. */
void unseen_hand_offs_mark(Turns *exchanges, const Stints *stints, const GArray *hand_offs);
