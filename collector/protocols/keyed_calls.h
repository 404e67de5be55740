/* The calls that await their replies, for a protocol whose replies repeat a key of the call that
 * need not be unique. Calls with one key are answered in order. It is part of a framer's state,
 * and begins as zeros. */
#pragma once

#include "trace/message.h"

#include <glib.h>

/* With more keys than this unanswered, it forgets them. */
enum { MAX_UNANSWERED_KEYS = 1 << 14 };

typedef struct {
    uint64_t key;
    uint32_t serial, calls, replies;
} CallsOfKey;

typedef struct {
    CallsOfKey first;   /* spares the table where calls do not overlap */
    GHashTable *others; /* a set of CallsOfKey, or NULL */
    uint32_t serials;
} KeyedCalls;

/* Returns the call's exchange number, which tells nothing of the key. It is over UINT32_MAX, and so
 * differs from those of calls that are only counted. */
uint64_t keyed_calls_add(KeyedCalls *calls, uint64_t key);

/* Removes the oldest call with this key. Returns its exchange number, or NO_EXCHANGE. */
uint64_t keyed_calls_answer(KeyedCalls *calls, uint64_t key);

/* Whether the call was made while another with its key was unanswered. */
static inline bool keyed_call_overlaps(uint64_t exchange)
{
    return exchange != NO_EXCHANGE && exchange >> 32 > 1;
}

void keyed_calls_clear(KeyedCalls *calls);
