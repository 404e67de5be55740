/* A bounds-checked cursor over a protocol buffer. */
#pragma once

#include "graphsh/import/pprof_fields.h"
#include "graphsh/import/scan.h"

typedef struct {
    uint64_t number;
    WireType type;
    uint64_t value; /* of a varint; else 0 */
    Span bytes;     /* of WIRE_BYTES; for a varint, its own, so that it reads as a packed list */
} ProtoField;

typedef enum { PROTO_OK, PROTO_CUT_SHORT, PROTO_MALFORMED } ProtoState;

/* These take from the front of `rest`. They return false at its end, and once *state is bad. */
bool proto_next_varint(Span *rest, uint64_t *value, ProtoState *state);
bool proto_next_field(Span *rest, ProtoField *field, ProtoState *state);

/* Sets values[N] to the last varint with field number N < count, or to 0. */
void proto_read_numbers(Span message, uint64_t *values, size_t count, ProtoState *state);
