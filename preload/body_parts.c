#include "preload/body_parts.h"

#include <stdbool.h>

/* RFC 9113, section 4.1. The length has three bytes, and the type follows it. */
enum { HTTP2_TYPE_AT = 3, HTTP2_STREAM_AT = 5, HTTP2_HEADER_BYTES = 9 };
enum { HTTP2_DATA = 0, HTTP2_LAST_TYPE = 9 };
/* The framer may read the start of a DATA frame, to recognise gRPC. */
enum { GRPC_PREFIX_BYTES = 5 };
enum { LONGEST_CHUNK_BYTES = 1 << 27 };

static BodyParts after_frame_header(const BodyParts *parts)
{
    const uint32_t needed = parts->type == HTTP2_DATA && parts->length > GRPC_PREFIX_BYTES
                                ? GRPC_PREFIX_BYTES
                                : parts->length;
    return (BodyParts){
        .next = PART_HTTP2_FRAME, .needed = needed, .payload = parts->length - needed};
}

/* These return false for a byte that is unexpected. */
static bool read_frame_header(BodyParts *parts, uint8_t byte)
{
    const uint8_t at = parts->seen++;
    if (at < HTTP2_TYPE_AT)
        parts->length = parts->length << 8 | byte;
    else if (at == HTTP2_TYPE_AT)
        return (parts->type = byte) <= HTTP2_LAST_TYPE;
    else if (at == HTTP2_STREAM_AT)
        return byte < 0x80;
    else if (at >= HTTP2_HEADER_BYTES - 1 && parts->type == HTTP2_DATA && byte % 2 == 0)
        return false;
    else if (at >= HTTP2_HEADER_BYTES - 1)
        *parts = after_frame_header(parts);
    return true;
}

static int hex_digit(uint8_t byte)
{
    const int letter = byte | 0x20;
    if (byte >= '0' && byte <= '9')
        return byte - '0';
    return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

/* RFC 9112, section 7.1. The last chunk is empty, and ends the following. */
static bool read_chunk_line(BodyParts *parts, uint8_t byte)
{
    if (parts->next == PART_CHUNK_END) {
        parts->next = byte == '\n' ? PART_CHUNK_SIZE : PART_CHUNK_END;
        return byte == '\r' || byte == '\n';
    }
    if (byte == '\n') {
        *parts = (BodyParts){.next = PART_CHUNK_END, .payload = parts->length};
        return parts->payload > 0;
    }
    if (parts->next == PART_CHUNK_EXTENSION)
        return true;
    if (hex_digit(byte) < 0) {
        parts->next = PART_CHUNK_EXTENSION;
        return byte == ';' || byte == '\r' || byte == ' ' || byte == '\t';
    }
    parts->length = parts->length * 16 + (uint32_t)hex_digit(byte);
    return parts->length <= LONGEST_CHUNK_BYTES;
}

static uint32_t pass(uint32_t *bytes_to_come, uint32_t most)
{
    const uint32_t passed = *bytes_to_come < most ? *bytes_to_come : most;
    *bytes_to_come -= passed;
    return passed;
}

uint32_t body_parts_follow(BodyParts *parts, const uint8_t *bytes, uint32_t size)
{
    /* Threads may race for `parts`, so this works on a copy. */
    BodyParts own = *parts;
    for (uint32_t at = 0; own.next != PART_UNKNOWN && at < size;) {
        if (own.needed || own.payload)
            at += pass(own.needed ? &own.needed : &own.payload, size - at);
        else if (!(own.next == PART_HTTP2_FRAME ? read_frame_header(&own, bytes[at++])
                                                : read_chunk_line(&own, bytes[at++])))
            own = (BodyParts){.next = PART_UNKNOWN};
    }
    const uint32_t unneeded = own.needed ? 0 : pass(&own.payload, UINT32_MAX);
    *parts = own;
    return unneeded;
}
