/* Gives context pointers their ids, and packs them into the fields of records. No address is in
 * what it packs, and ids tell only the order in which addresses were first seen. */
#pragma once

#include "trace/call_context.h"

#include <glib.h>

enum { KNOWN_SET_BITS = 12 };

typedef struct {
    uint64_t digest; /* of a RawContext; 0 if the entry is empty */
    uint32_t set;
} KnownSet;

typedef struct {
    GByteArray *fields; /* of the record of calls */
    /* Ids by process and address. When `recent` is full it replaces `older`, so an address keeps
     * its id for as long as it is in use. */
    GHashTable *recent, *older;
    KnownSet *known_sets;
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
