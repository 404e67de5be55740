#include "trace/message_encoder.h"

#include "trace/format.h"

#include <string.h>

/* With paths in the operations there may be no end of types. A forgotten one is defined again. */
enum { MAX_REMEMBERED_TYPES = 1 << 16 };

MessageEncoder message_encoder_new(void)
{
    return (MessageEncoder){.fields = g_byte_array_new(),
                            .types = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                            .key = g_string_new("")};
}

void message_encoder_clear(MessageEncoder *encoder)
{
    g_byte_array_unref(encoder->fields);
    g_hash_table_unref(encoder->types);
    g_string_free(encoder->key, true);
}

/* A key is the kind, the flags, and each word with a newline after it. */
static bool key_describes(const char *key, const TraceMessage *message)
{
    if (!key || key[1] != (char)('0' + message->flags))
        return false;
    const char *const words[] = {message->protocol, message->operation, message->status};
    key += 2;
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        for (const char *at = words[i]; *at;)
            if (*at++ != *key++)
                return false;
        if (*key++ != '\n')
            return false;
    }
    return true;
}

static RecentType find_or_add_type(MessageEncoder *encoder, const TraceMessage *message)
{
    GString *key = g_string_truncate(encoder->key, 0);
    g_string_append_c(key, (char)('0' + message->kind));
    g_string_append_c(key, (char)('0' + message->flags));
    const char *const words[] = {message->protocol, message->operation, message->status};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        g_string_append(key, words[i]);
        g_string_append_c(key, '\n');
    }
    void *kept, *known;
    if (g_hash_table_lookup_extended(encoder->types, key->str, &kept, &known))
        return (RecentType){kept, GPOINTER_TO_UINT(known)};
    if (g_hash_table_size(encoder->types) == MAX_REMEMBERED_TYPES) {
        g_hash_table_remove_all(encoder->types);
        memset(encoder->recent, 0, sizeof encoder->recent);
    }
    kept = g_strdup(key->str);
    g_hash_table_insert(encoder->types, kept, GUINT_TO_POINTER(encoder->type_count));
    return (RecentType){kept, encoder->type_count++};
}

static uint32_t type_of(MessageEncoder *encoder, const TraceMessage *message)
{
    RecentType *recent = &encoder->recent[message->kind];
    if (!key_describes(recent->key, message))
        *recent = find_or_add_type(encoder, message);
    return recent->type;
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
