/* Which events a window loads, and the calls that were under way when it began. */
#pragma once

#include "trace/calls.h"

/* In place of a slot's detail: the window leaves out its calls. */
#define DETAIL_OMITTED (NO_ID - 1)

/* Whether the event at the decoder's time is to be loaded. A correction goes with its call. */
bool window_calls_admit(CallLoader *calls, ThreadId thread, ThreadDecoder *decoder,
                        EventSlot *slot);

/* After an events record. Returns false if the window has become too heavy. */
bool window_calls_weigh(const CallLoader *calls, size_t events, uint64_t latest_ns);
