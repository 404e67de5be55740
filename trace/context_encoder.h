/* Gives context pointers their ids, and packs them into the fields of records. No address is in
 * what it packs, and ids tell only the order in which addresses were first seen. */
#pragma once

#include "trace/call_context.h"

#include <glib.h>

enum { CACHE_BITS = 12 };

typedef struct {
    uint64_t
        digest; /* of its ids, in the order in which they were given; 0 if the entry is empty */
    uint32_t set;
} CachedSet;

typedef struct {
    uint64_t address;
    ProcessId process;
    uint32_t id;       /* 0 if it was not wanted */
    uint32_t refusals; /* how many more times that holds before it is asked again */
} CachedAddress;

typedef struct {
    GByteArray *fields; /* of the record of calls */
    /* Ids by process and address. When `recent` is full it replaces `older`, so an address keeps
     * its id for as long as it is in use. */
    GHashTable *recent, *older;
    CachedAddress *cached_addresses;
    CachedSet *cached_sets;
    uint32_t pointer_count, set_count;
    CallId previous_call;
    uint32_t previous_set;
} ContextEncoder;

ContextEncoder context_encoder_new(void);
void context_encoder_clear(ContextEncoder *encoder);

/* Returns true if it has put the fields of a new set in `definition`. That record must be written
 * before `fields` is. */
bool context_encoder_add(ContextEncoder *encoder, CallId call, const RawContext *context,
                         GByteArray *definition);

/* Begins another record, once `fields` has been written. */
void context_encoder_restart(ContextEncoder *encoder);

/* Sets count from 0 in each section. Pointers keep their ids. */
void context_encoder_forget_sets(ContextEncoder *encoder);
