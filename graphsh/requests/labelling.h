/* The fourth pass: gives segments and outgoing exchanges to requests, forward from the call and
 * backward from the reply. Conflicts are settled here, and leave doubts. */
#pragma once

#include "graphsh/requests/segment_label.h"

Labelling labelling_find(const Evidence *evidence, const Segments *segments);
void labelling_clear(Labelling *labelling);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Labelling, labelling_clear)
