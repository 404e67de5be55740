#include "graphsh/import/protobuf.h"

static bool go_bad(ProtoState *state, ProtoState problem)
{
    if (*state == PROTO_OK)
        *state = problem;
    return false;
}

static bool take_varint(Span *rest, uint64_t *value, ProtoState *state)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        if (rest->length == 0)
            return go_bad(state, PROTO_CUT_SHORT);
        uint8_t byte = (uint8_t)*rest->start++;
        rest->length--;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return go_bad(state, PROTO_MALFORMED);
}

static bool take_bytes(Span *rest, uint64_t length, Span *bytes, ProtoState *state)
{
    if (length > rest->length)
        return go_bad(state, PROTO_CUT_SHORT);
    *bytes = (Span){rest->start, length};
    *rest = span_between(rest->start + length, span_end(*rest));
    return true;
}

bool proto_next_varint(Span *rest, uint64_t *value, ProtoState *state)
{
    return *state == PROTO_OK && rest->length > 0 && take_varint(rest, value, state);
}

bool proto_next_field(Span *rest, ProtoField *field, ProtoState *state)
{
    uint64_t tag, length;
    if (!proto_next_varint(rest, &tag, state))
        return false;
    *field = (ProtoField){.number = tag >> 3, .type = (WireType)(tag & 7), .bytes = *rest};
    if (field->number == 0)
        return go_bad(state, PROTO_MALFORMED);
    switch (field->type) {
    case WIRE_VARINT:
        if (!take_varint(rest, &field->value, state))
            return false;
        field->bytes.length -= rest->length;
        return true;
    case WIRE_BYTES:
        return take_varint(rest, &length, state) && take_bytes(rest, length, &field->bytes, state);
    case WIRE_FIXED64:
        return take_bytes(rest, sizeof(uint64_t), &field->bytes, state);
    case WIRE_FIXED32:
        return take_bytes(rest, sizeof(uint32_t), &field->bytes, state);
    }
    return go_bad(state, PROTO_MALFORMED);
}

void proto_read_numbers(Span message, uint64_t *values, size_t count, ProtoState *state)
{
    memset(values, 0, count * sizeof *values);
    for (ProtoField field; proto_next_field(&message, &field, state);)
        if (field.number < count)
            values[field.number] = field.value;
}
