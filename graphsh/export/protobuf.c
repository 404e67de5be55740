#include "graphsh/export/protobuf.h"

#include "graphsh/import/pprof_fields.h"

void protobuf_add_varint(GString *message, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        g_string_append_c(message, (char)(value | 0x80));
    g_string_append_c(message, (char)value);
}

void protobuf_add_number(GString *message, uint32_t field, uint64_t value)
{
    protobuf_add_varint(message, field << 3 | WIRE_VARINT);
    protobuf_add_varint(message, value);
}

void protobuf_add_fixed64(GString *message, uint32_t field, uint64_t value)
{
    const uint64_t bytes = GUINT64_TO_LE(value);
    protobuf_add_varint(message, field << 3 | WIRE_FIXED64);
    g_string_append_len(message, (const char *)&bytes, sizeof bytes);
}

static void add_bytes(GString *message, uint32_t field, const char *bytes, size_t size)
{
    protobuf_add_varint(message, field << 3 | WIRE_BYTES);
    protobuf_add_varint(message, size);
    g_string_append_len(message, bytes, (gssize)size);
}

void protobuf_add_string(GString *message, uint32_t field, const char *text)
{
    add_bytes(message, field, text, strlen(text));
}

void protobuf_move(GString *message, uint32_t field, GString *inner)
{
    add_bytes(message, field, inner->str, inner->len);
    g_string_truncate(inner, 0);
}
