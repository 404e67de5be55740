/* The third pass: cuts each thread's calls into segments, wherever the work may change, and notes
 * the evidence that joins them. It gives no segment to a request. */
#pragma once

#include "graphsh/requests/segment.h"
#include "graphsh/requests/stack_traits.h"

Segments segments_find(const Evidence *evidence, const Loops *loops, const LockedJobs *jobs);
void segments_clear(Segments *segments);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Segments, segments_clear)
