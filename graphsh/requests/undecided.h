/* Calls to other servers, and watched functions, that no edge gives to a request. Only a request
 * that was open all the while can have made one, which may leave one, or leave doubts. */
#pragma once

#include "graphsh/requests/segment_label.h"

void undecided_settle(Labelling *labelling, const Evidence *evidence, const Segments *segments);
