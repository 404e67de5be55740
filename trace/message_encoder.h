/* Packs messages into the fields of a record. */
#pragma once

#include "trace/message.h"

#include <glib.h>

/* The type of the latest message of one kind, which most often is the next one's too. */
typedef struct {
    const char *key; /* in the table of types, or NULL */
    uint32_t type;
} RecentType;

typedef struct {
    GByteArray *fields;
    GHashTable *types; /* by a key of the kind, flags and words: the type's id */
    RecentType recent[MESSAGE_ONE_WAY + 1];
    GString *key;
    uint32_t type_count;
    TraceMessage previous; /* only its numbers are used */
} MessageEncoder;

MessageEncoder message_encoder_new(void);
void message_encoder_clear(MessageEncoder *encoder);

/* Returns true if the message is of a new type, whose record must be written before `fields` is. */
bool message_encoder_add(MessageEncoder *encoder, const TraceMessage *message);

/* Begins another record, once `fields` has been written. */
void message_encoder_restart(MessageEncoder *encoder);
