/* Where the evidence leaves a choice about a request. A request without a doubt is right. */
#pragma once

#include <stdint.h>

/* Each is a bit's number in RequestDoubts. */
typedef enum {
    REQUEST_DOUBT_UNKNOWN_PROTOCOL,
    REQUEST_DOUBT_EXTENT,
    REQUEST_DOUBT_UNFRAMED,
    REQUEST_DOUBT_UNRECORDED_BYTES,
    REQUEST_DOUBT_UNRECORDED_REPLY,
    REQUEST_DOUBT_ARRIVAL,
    REQUEST_DOUBT_LOST_EVENTS,
    REQUEST_DOUBT_CUT,
    REQUEST_DOUBT_PAIRING,
    REQUEST_DOUBT_PARENT,
    REQUEST_DOUBT_BACKEND_CALLS,
    REQUEST_DOUBT_HAND_OFF,
    REQUEST_DOUBT_ORDER,
    REQUEST_DOUBT_JOB,
    REQUEST_DOUBT_UNPAIRED_CALL,
    REQUEST_DOUBT_WATCHED,
    REQUEST_DOUBT_DELIVERY,
    REQUEST_DOUBT_UNWATCHED,
    REQUEST_DOUBT_OTHER_STACKS,
    REQUEST_DOUBT_WINDOW_EDGE,
    REQUEST_DOUBT_WINDOW_SHORT,
    REQUEST_DOUBT_WINDOW_SIDE,
    REQUEST_DOUBT_TRANSLATED,
    REQUEST_DOUBT_UNDECIDED_PEER,
    REQUEST_DOUBT_COUNT
} RequestDoubt;

typedef uint32_t RequestDoubts;

static inline RequestDoubts request_doubt_bit(RequestDoubt doubt)
{
    return 1U << doubt;
}

#define REQUEST_PARTIAL_NOTE \
    "Another thread may have worked on it unseen, as through a queue without a lock."

/* A clause that can follow "In doubt: ". */
const char *request_doubt_text(RequestDoubt doubt);
