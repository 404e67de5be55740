/* Follows a body that comes in many parts, as HTTP/2 frames or HTTP/1 chunks, so that the shim can
 * pass over each part's payload without asking the collector about it.
 *
 * The collector's framer says where to begin, and still reads every header. So a mistake here can
 * only make it miss bytes, which it notices. Whatever is unexpected ends the following. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* What comes next in a stream. */
typedef enum {
    PART_UNKNOWN,
    PART_HTTP2_FRAME,
    PART_CHUNK_SIZE,
    PART_CHUNK_EXTENSION,
    PART_CHUNK_END, /* the line break after a chunk's data */
} BodyPart;

typedef struct {
    uint8_t next;             /* BodyPart, after the bytes below */
    uint8_t type, seen;       /* of a header that is being read: its frame's type, and its bytes */
    uint32_t length;          /* the same header's */
    uint32_t needed, payload; /* bytes to come: first those that the framer reads, then the rest */
} BodyParts;

#pragma GCC visibility push(hidden)

/* Reads the stream's next bytes. Returns how many after them need no copy, and takes those as
 * passed. */
uint32_t body_parts_follow(BodyParts *parts, const uint8_t *bytes, uint32_t size);

#pragma GCC visibility pop
