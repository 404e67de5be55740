/* Why a link is inferred rather than observed. */
#pragma once

typedef enum {
    DOUBT_NONE,
    DOUBT_GAP,
    DOUBT_LATE_START,
    DOUBT_TIMING,
    DOUBT_UNTRACED_WRITER,
    DOUBT_UNTRACED_READER,
    DOUBT_URGENT_DATA,
    DOUBT_PEER,
    DOUBT_TRANSLATED,
    DOUBT_WRITERS,
    DOUBT_READERS,
    DOUBT_DATAGRAMS,
    DOUBT_SHUFFLED,
    DOUBT_COUNTER_RACE,
    DOUBT_COUNTER_VALUE,
    DOUBT_WAKERS,
    DOUBT_WAITERS,
    DOUBT_EARLY_WAKE,
    DOUBT_NO_WAIT,
    DOUBT_COUNT
} Doubt;

/* A clause that can follow "inferred, because". */
const char *doubt_text(Doubt doubt);
