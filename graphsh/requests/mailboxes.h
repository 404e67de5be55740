/* A mailbox is a queue that senders lock and its one reader does not. A sender writes to a pipe or
 * eventfd only if the reader may be asleep, so a busy reader takes requests with no recorded call.
 * The senders' locks still show which requests it was given, and when. */
#pragma once

#include "graphsh/requests/segment_label.h"

/* Shares each segment of such a reader among the requests that it had been given and may not have
 * finished. */
void mailboxes_share(Labelling *labelling, const Evidence *evidence, const Segments *segments);
