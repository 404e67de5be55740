#include "graphsh/requests/doubts.h"

static const char *const texts[REQUEST_DOUBT_COUNT] = {
    [REQUEST_DOUBT_UNKNOWN_PROTOCOL] =
        "the protocol is unknown and the ends do not take turns, so this may be several requests",
    [REQUEST_DOUBT_EXTENT] =
        "the protocol is unknown, and bytes after a wait are left out but may belong to it",
    [REQUEST_DOUBT_UNFRAMED] = "its bytes did not fit the protocol of its connection",
    [REQUEST_DOUBT_UNRECORDED_BYTES] =
        "some bytes of its connection passed unrecorded, as by a raw system call",
    [REQUEST_DOUBT_UNRECORDED_REPLY] =
        "its reply was not recorded, as with a raw system call, so it is timed only up to its read",
    [REQUEST_DOUBT_ARRIVAL] = "it is timed from its connection's accept, and may have come later",
    [REQUEST_DOUBT_LOST_EVENTS] = "events were lost while it was served",
    [REQUEST_DOUBT_CUT] = "its beginning or its end was not recorded",
    [REQUEST_DOUBT_PAIRING] = "its reply may belong to another call on the connection",
    [REQUEST_DOUBT_PARENT] = "it may have been sent for another request",
    [REQUEST_DOUBT_BACKEND_CALLS] =
        "a call to another server may have been for it or for another request",
    [REQUEST_DOUBT_HAND_OFF] = "the trace does not show how it passed between threads",
    [REQUEST_DOUBT_ORDER] =
        "a thread's work may have been for another request that was waiting too",
    [REQUEST_DOUBT_JOB] = "a worker did a job that is not shown, and may have been for it",
    [REQUEST_DOUBT_UNPAIRED_CALL] =
        "its call to a traced server was not found in that server's trace",
    [REQUEST_DOUBT_WATCHED] =
        "a call of a watched function may have been for it or for another request",
    [REQUEST_DOUBT_DELIVERY] = "a delivery may have been of this publication or of an equal one",
    [REQUEST_DOUBT_UNWATCHED] = ("its function was only seen on stacks, so its time is a lower "
                                 "bound and it may be several calls; record with --at"),
    [REQUEST_DOUBT_OTHER_STACKS] = ("its thread switched stacks meanwhile, as for a coroutine, so "
                                    "calls may be missing or belong to another request"),
    [REQUEST_DOUBT_WINDOW_EDGE] =
        "it overlaps work that the window cuts, so some of its own may be missing or be another's",
    [REQUEST_DOUBT_WINDOW_SHORT] =
        "the window shows too little of how work passes between threads; try a longer one",
    [REQUEST_DOUBT_WINDOW_SIDE] =
        "the protocol is unknown, and the window does not show which end is the server's",
    [REQUEST_DOUBT_TRANSLATED] =
        "its way through address translation is inferred from sizes and times",
    [REQUEST_DOUBT_UNDECIDED_PEER] =
        "it may lead on through address translation, but several connections fit",
};

const char *request_doubt_text(RequestDoubt doubt)
{
    return texts[doubt];
}
