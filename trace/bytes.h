/* The one cursor through which a trace's content is read. A read that fails gives 0 and marks the
 * cursor bad for good, so a parser reads all its fields and then checks once. */
#pragma once

#include "trace/vocabulary.h"

#include <stddef.h>

typedef struct {
    const uint8_t *at, *end;
    bool bad;
} Bytes;

static inline size_t bytes_left(const Bytes *bytes)
{
    return (size_t)(bytes->end - bytes->at);
}

static inline uint8_t bytes_reject(Bytes *bytes)
{
    bytes->bad = true;
    return 0;
}

static inline uint8_t bytes_byte(Bytes *bytes)
{
    return bytes->at < bytes->end ? *bytes->at++ : bytes_reject(bytes);
}

static inline uint64_t bytes_number(Bytes *bytes)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = bytes_byte(bytes);
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return shift == 63 && byte > 1 ? bytes_reject(bytes) : number;
    }
    return bytes_reject(bytes);
}

static inline uint32_t bytes_below(Bytes *bytes, uint64_t limit)
{
    uint64_t number = bytes_number(bytes);
    return number < limit ? (uint32_t)number : bytes_reject(bytes);
}

static inline uint32_t bytes_u32(Bytes *bytes)
{
    return bytes_below(bytes, (uint64_t)UINT32_MAX + 1);
}

/* An id below `count`, or NO_ID. */
static inline uint32_t bytes_optional_id(Bytes *bytes, uint32_t count)
{
    return bytes_below(bytes, (uint64_t)count + 1) - 1;
}

/* A later release may add values, which are read as `other`. */
static inline uint32_t bytes_enum(Bytes *bytes, uint32_t last, uint32_t other)
{
    uint64_t number = bytes_number(bytes);
    return number <= last ? (uint32_t)number : other;
}

/* A length, and that many bytes. */
static inline Bytes bytes_span(Bytes *bytes)
{
    uint64_t length = bytes_number(bytes);
    if (length > bytes_left(bytes))
        length = bytes_reject(bytes);
    bytes->at += length;
    return (Bytes){bytes->at - length, bytes->at, bytes->bad};
}
