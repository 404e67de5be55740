/* Work that is known to be for a group of requests, but not for which of them. It is given to every
 * request of the group that was waiting for it, so that none needs a guess. */
#pragma once

#include "graphsh/requests/segment_label.h"

/* Work that more requests than this may have been waiting for is not shared. */
enum { MAX_SHARERS = 64 };

/* The time in which a request waited for its group's work. */
typedef struct {
    uint32_t group;
    RequestId request;
    InvocationId given; /* the call that handed it over, or NO_ID */
    uint64_t from_ns, to_ns;
    uint64_t latest_ns; /* the greatest `to_ns` of its group so far; set by the sort */
} WaitingRequest;

/* `waiting` holds WaitingRequest. */
void shared_work_sort(GArray *waiting);

/* Shares a segment among the requests of `group` that waited during any part of a time, in place of
 * its label. False, with nothing changed, if they are none or too many. */
bool shared_work_add(Labelling *labelling, const GArray *waiting, uint32_t group, SharedWork work,
                     uint64_t from_ns, uint64_t to_ns);
