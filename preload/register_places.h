/* Where the frames of a remembered stack keep their callers' callee-saved registers. The places are
 * the same whenever that stack is recognised, so they are found once, by a walk of their own. */
#pragma once

#include "preload/state.h"

#pragma GCC visibility push(hidden)

/* Offsets are from the wrapper's frame. */
typedef struct RegisterPlaces {
    struct RegisterPlaces *next;
    uint32_t stack;
    uint32_t extent; /* the offset of the outermost frame */
    /* If the walk was cut: the offset of the last frame pointer that was saved, or else -1. */
    int32_t frame_pointer;
    uint32_t count;
    int32_t offsets[]; /* ascending by frame, and below `extent` */
} RegisterPlaces;

/* `stack` is the remembered one above `frame`. NULL if there is no memory for them. */
const RegisterPlaces *register_places_of(const WrapperFrame *frame, uint32_t stack);

/* Forgets them all. No other thread may be looking for any. */
void register_places_reset(void);

#pragma GCC visibility pop
