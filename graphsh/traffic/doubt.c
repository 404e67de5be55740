#include "graphsh/traffic/doubt.h"

static const char *const texts[DOUBT_COUNT] = {
    [DOUBT_NONE] = "",
    [DOUBT_GAP] = "events were lost in recording",
    [DOUBT_LATE_START] = "the channel's opening was not recorded, so times and sizes were matched",
    [DOUBT_TIMING] = "the channel's opening was not recorded, so its ends were matched by timing",
    [DOUBT_UNTRACED_WRITER] = "some bytes came from writes that were not recorded",
    [DOUBT_UNTRACED_READER] = "some bytes went to reads that were not recorded",
    [DOUBT_URGENT_DATA] = "TCP urgent data may have been taken out of the stream",
    [DOUBT_PEER] = "several connections fit, and they were paired by order and time",
    [DOUBT_TRANSLATED] =
        "the addresses were translated, so the ends were paired by sizes and times",
    [DOUBT_WRITERS] = "several writes ran at once",
    [DOUBT_READERS] = "several reads ran at once",
    [DOUBT_DATAGRAMS] = "the datagrams sent and received differ, so times and sizes were matched",
    [DOUBT_SHUFFLED] = "calls that ran at once changed the order of the datagrams",
    [DOUBT_COUNTER_RACE] = "the write overlapped a read, and may have gone to another read",
    [DOUBT_COUNTER_VALUE] =
        "the eventfd is a semaphore, or held a count from a write that was not recorded",
    [DOUBT_WAKERS] = "several wake-ups could have ended the wait",
    [DOUBT_WAITERS] = "more waits ended than there were wake-ups, so one was spurious",
    [DOUBT_EARLY_WAKE] = "the wake-up began before the wait, and may have been still under way",
    [DOUBT_NO_WAIT] =
        "the call is not known to have blocked, so posts and waits were paired by order",
};

const char *doubt_text(Doubt doubt)
{
    return texts[doubt];
}
