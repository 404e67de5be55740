/* Where waits, queues and pipes cut a thread's calls, and the edges that they leave. */
#pragma once

#include "graphsh/requests/segmenter.h"

void hand_offs_note_lock(Segmenter *state, CallIndex at);

void hand_offs_note_wait(Segmenter *state, CallIndex at);

void hand_offs_note_read(Segmenter *state, CallIndex at);

/* Notes the calls from `at` on while they are on locks that are no queue's. Returns the next. */
CallIndex hand_offs_pass_locks(Segmenter *state, CallIndex at);
