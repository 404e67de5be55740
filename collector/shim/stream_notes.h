/* Applies the shim's notes on stream sockets: their bytes, and when those arrived. */
#pragma once

#include "collector/shim/ring_notes.h"

/* Returns false if the note is malformed. */
bool stream_note_apply(Drain *drain, RingReader *reader, const RingNote *note, uint64_t time_ns);

/* Answers the reader's SLOT_ASK_UNNEEDED. Every ring has been drained since that was read. */
void stream_note_answer(Drain *drain, RingReader *reader);
