/* Reads a binary header that may not have arrived whole. After a read has failed, all reads give
 * zeros, so a framer reads a run of fields and then checks once. */
#pragma once

#include "collector/protocols/byte_order.h"
#include "collector/protocols/framer.h"

/* No field is read that ends further than this into a step's input. */
enum { MAX_BINARY_HEADER_BYTES = MAX_LOOKAHEAD_BYTES / 2 };

typedef enum {
    HEADER_READ,
    HEADER_INCOMPLETE, /* the field has yet to arrive */
    HEADER_OVERRUN,    /* the field ends past the limit, or is malformed */
} HeaderOutcome;

typedef struct {
    const uint8_t *bytes;
    size_t at, available, limit;
    bool little_endian;
    HeaderOutcome outcome;
} HeaderCursor;

static inline HeaderCursor header_cursor(const FrameInput *input)
{
    return (HeaderCursor){
        .bytes = input->bytes, .available = input->size, .limit = MAX_BINARY_HEADER_BYTES};
}

/* The message has this many bytes, counted from the first of the input. */
static inline void header_limit(HeaderCursor *cursor, uint64_t size)
{
    cursor->limit = (size_t)MAX(cursor->at, MIN(cursor->limit, size));
}

static inline void header_reject(HeaderCursor *cursor)
{
    if (cursor->outcome == HEADER_READ)
        cursor->outcome = HEADER_OVERRUN;
}

/* What a step returns if it cannot do without the field that failed. */
static inline int64_t header_failure(const HeaderCursor *cursor)
{
    return cursor->outcome == HEADER_INCOMPLETE ? STEP_NEEDS_MORE : STEP_INVALID;
}

static inline Word header_bytes(HeaderCursor *cursor, uint64_t size)
{
    if (size > cursor->limit - cursor->at)
        header_reject(cursor);
    else if (cursor->outcome == HEADER_READ && size > cursor->available - cursor->at)
        cursor->outcome = HEADER_INCOMPLETE;
    if (cursor->outcome != HEADER_READ)
        return (Word){"", 0};
    cursor->at += size;
    return (Word){(const char *)cursor->bytes + cursor->at - size, size};
}

static inline uint8_t header_u8(HeaderCursor *cursor)
{
    return (uint8_t)header_bytes(cursor, 1).at[0];
}

static inline uint64_t header_integer(HeaderCursor *cursor, size_t size)
{
    const uint8_t *bytes = (const uint8_t *)header_bytes(cursor, size).at;
    if (cursor->outcome != HEADER_READ)
        return 0;
    return cursor->little_endian ? little_endian(bytes, size) : big_endian(bytes, size);
}

static inline uint16_t header_u16(HeaderCursor *cursor)
{
    return (uint16_t)header_integer(cursor, 2);
}

static inline uint32_t header_u32(HeaderCursor *cursor)
{
    return (uint32_t)header_integer(cursor, 4);
}

/* Unsigned LEB128, in at most `max_bytes`, which is 10 or less. */
static inline uint64_t header_varint(HeaderCursor *cursor, unsigned max_bytes)
{
    uint64_t value = 0;
    for (unsigned i = 0; i < max_bytes; i++) {
        const uint8_t byte = header_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << (7 * i);
        if (byte < 0x80)
            return cursor->outcome == HEADER_READ ? value : 0;
    }
    header_reject(cursor);
    return 0;
}

/* Whether the input begins with these bytes, as far as it goes. */
static inline bool input_may_begin_with(const FrameInput *input, const char *magic, size_t size)
{
    return input->size >= size ? memcmp(input->bytes, magic, size) == 0
                               : memcmp(input->bytes, magic, input->size) == 0;
}

/* A control message of this size that begins with the input, for a framer to fill in. */
static inline Message message_at(const FrameInput *input, uint64_t size)
{
    return (Message){.direction = input->direction,
                     .start = input->position,
                     .end = input->position.offset + size,
                     .kind = MESSAGE_CONTROL,
                     .exchange = NO_EXCHANGE};
}
