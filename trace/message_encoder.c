#include "trace/message_encoder.h"

#include "trace/format.h"

#include <string.h>

/* With paths in the operations there may be no end of types. A forgotten one is defined again. */
enum { MAX_REMEMBERED_TYPES = 1 << 16 };

struct MessageType {
    uint32_t id;
    uint8_t kind, flags;
    char *protocol, *operation, *status;
};

static void free_type(void *data)
{
    MessageType *type = data;
    g_free(type->protocol);
    g_free(type->operation);
    g_free(type->status);
    g_free(type);
}

MessageEncoder message_encoder_new(void)
{
    return (MessageEncoder){.fields = g_byte_array_new(),
                            .types =
                                g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_type),
                            .key = g_string_new("")};
}

void message_encoder_clear(MessageEncoder *encoder)
{
    g_byte_array_unref(encoder->fields);
    g_hash_table_unref(encoder->types);
    g_string_free(encoder->key, true);
}

/* The words are so short that a call of strcmp would cost more. */
static inline bool is_same_word(const char *word, const char *other)
{
    while (*word && *word == *other)
        word++, other++;
    return *word == *other;
}

static bool is_of_type(const TraceMessage *message, const MessageType *type)
{
    return type && type->kind == message->kind && type->flags == message->flags &&
           is_same_word(type->operation, message->operation) &&
           is_same_word(type->status, message->status) &&
           is_same_word(type->protocol, message->protocol);
}

/* A key is the kind, the flags, and each word with a newline after it. */
static const MessageType *find_or_add_type(MessageEncoder *encoder, const TraceMessage *message)
{
    GString *key = g_string_truncate(encoder->key, 0);
    g_string_append_c(key, (char)('0' + message->kind));
    g_string_append_c(key, (char)('0' + message->flags / 16));
    g_string_append_c(key, (char)('0' + message->flags % 16));
    const char *const words[] = {message->protocol, message->operation, message->status};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        g_string_append(key, words[i]);
        g_string_append_c(key, '\n');
    }
    MessageType *type = g_hash_table_lookup(encoder->types, key->str);
    if (type)
        return type;
    if (g_hash_table_size(encoder->types) == MAX_REMEMBERED_TYPES) {
        g_hash_table_remove_all(encoder->types);
        memset(encoder->recent, 0, sizeof encoder->recent);
    }
    type = g_new(MessageType, 1);
    *type = (MessageType){encoder->type_count++,
                          message->kind,
                          message->flags,
                          g_strdup(message->protocol),
                          g_strdup(message->operation),
                          g_strdup(message->status)};
    g_hash_table_insert(encoder->types, g_strdup(key->str), type);
    return type;
}

static uint32_t type_of(MessageEncoder *encoder, const TraceMessage *message)
{
    const unsigned hash = message->kind + 5U * message->flags + 3U * (uint8_t)*message->operation +
                          7U * (uint8_t)*message->status;
    const MessageType **recent = &encoder->recent[hash % RECENT_TYPES];
    if (!is_of_type(message, *recent))
        *recent = find_or_add_type(encoder, message);
    return (*recent)->id;
}

bool message_encoder_add(MessageEncoder *encoder, const TraceMessage *message)
{
    const uint32_t types_before = encoder->type_count;
    const TraceMessage *previous = &encoder->previous;
    const uint64_t numbers[] = {
        type_of(encoder, message),
        zigzag((uint64_t)message->first_call - previous->first_call),
        zigzag((uint64_t)message->last_call - message->first_call),
        message->start,
        message->bytes,
        zigzag(message->exchange - previous->exchange),
        message->content,
    };
    uint8_t packed[G_N_ELEMENTS(numbers) * MAX_VARINT_BYTES], *end = packed;
#pragma GCC unroll 7
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        end = put_varint(end, numbers[i]);
    g_byte_array_append(encoder->fields, packed, (guint)(end - packed));
    encoder->previous = *message;
    return encoder->type_count > types_before;
}

void message_encoder_restart(MessageEncoder *encoder)
{
    g_byte_array_set_size(encoder->fields, 0);
    encoder->previous = (TraceMessage){0};
}
