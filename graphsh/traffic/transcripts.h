/* What address translation keeps of a TCP connection: the sizes, order and times of what its ends
 * wrote and read. */
#pragma once

#include "graphsh/traffic/matching.h"

/* Above any time that a real clock shows, and small enough to add to itself. */
#define UNBOUNDED_NS (INT64_MAX / 8)

static inline int64_t bounded_ns(uint64_t time_ns)
{
    return (int64_t)MIN(time_ns, UNBOUNDED_NS / 4);
}

/* A write or a read. Arrays of two are indexed by TRANSFER_WRITE and TRANSFER_READ. */
typedef struct {
    int64_t time_ns;   /* when a write began, or a read returned */
    int64_t before[2]; /* the bytes that the end had moved */
    uint32_t bytes;
    uint8_t kind;    /* TransferKind */
    bool ends_turn;  /* a read that should have taken the last byte of a write */
    bool opens_turn; /* nothing may be in flight before it, so the peer may have a like step */
} TranscriptStep;

typedef struct {
    EndId id;
    bool is_client;
    bool is_whole; /* its opening was recorded, so that its offsets are the stream's */
    uint16_t client_port;
    int64_t opened_ns;
    int64_t until_ns; /* all that it wrote before then is recorded */
    int64_t written;  /* bytes */
    TranscriptStep *steps;
    uint32_t count;
    uint32_t *of_kind[2], kind_counts[2]; /* indexes of steps */
} Transcript;

/* A position at which a transcript may be aligned with its peer's. */
typedef struct {
    int64_t time_ns;
    const Transcript *transcript;
    uint32_t step; /* that opens a turn; NO_ID for the connect or accept */
} Anchor;

/* When a connection was being made, or accepted, by its own clock. */
typedef struct {
    int64_t from_ns, to_ns;
} OpeningSpan;

/* By how much the other end's clock may be ahead. */
typedef struct {
    int64_t low_ns, high_ns;
} OffsetRange;

typedef struct {
    OffsetRange offset;  /* at the time of the own anchor */
    uint32_t agreements; /* reads that ended where a write did */
    int64_t shifts[2];   /* by the own end's kind of step: the other's byte offset less its own */
} TranscriptFit;

/* `transfers` indexes the end's among the traffic's. */
Transcript transcript_new(const Traffic *traffic, EndId id, bool is_client,
                          const uint32_t *transfers, uint32_t count);
void transcript_clear(Transcript *transcript);

enum { MOST_ANCHORS = 4, MOST_FITTED_STEPS = 256 };
/* A few, spread over its life. Returns how many. */
uint32_t transcript_choose_anchors(const Transcript *transcript, Anchor anchors[MOST_ANCHORS]);

/* Whether the two may be the ends of one connection, with their anchors at the same bytes: their
 * sizes agree, and at some offset within `allowed` no byte is read before it is written. */
bool transcripts_fit(const Anchor *own, const Anchor *other, OffsetRange allowed, bool one_clock,
                     TranscriptFit *fit);

/* Widens the range by as much as two clocks may drift apart between those times. */
OffsetRange offset_range_carry(OffsetRange range, int64_t from_ns, int64_t to_ns, bool one_clock);
