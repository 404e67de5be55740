/* Part of the third pass: a goroutine's waits and wake-ups. They say more than a thread's, since a
 * channel passes a value to the very goroutine that it wakes. */
#pragma once

#include "graphsh/requests/segmenter.h"

/* By each wake-up that passed a value on a channel, the wait that it ended; for id_table_get() with
 * a second key of 0. */
GHashTable *goroutine_hand_offs_index(const Evidence *evidence);

/* Call it before each of a goroutine's calls. Returns whether nothing more is to be noted of it. */
bool goroutine_hand_offs_note(Segmenter *state, CallIndex at);
