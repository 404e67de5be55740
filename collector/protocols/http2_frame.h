/* The header of an HTTP/2 frame (RFC 9113, sections 4.1 and 6). */
#pragma once

#include <nghttp2/nghttp2.h>
#include <stdbool.h>

enum { HTTP2_HEADER_BYTES = 9 };

typedef struct {
    uint32_t length, stream;
    uint8_t type, flags; /* nghttp2_frame_type, nghttp2_flag */
} Http2Frame;

static inline Http2Frame http2_frame(const uint8_t header[HTTP2_HEADER_BYTES])
{
    return (Http2Frame){
        .length = (uint32_t)(header[0] << 16 | header[1] << 8 | header[2]),
        .type = header[3],
        .flags = header[4],
        .stream =
            (uint32_t)((header[5] & 0x7f) << 24 | header[6] << 16 | header[7] << 8 | header[8]),
    };
}

/* Whether a peer would accept it. */
bool http2_frame_is_valid(const Http2Frame *frame);

/* Whether it is also of a standard type, with no undefined flag, as other bytes seldom are. */
bool http2_frame_is_typical(const Http2Frame *frame);

/* The offset of the first HEADERS frame from which typical frames follow one another, or of a
 * header that the end cuts short. Without either, it is `size`. Every call and reply begins with
 * one. */
size_t http2_find_headers(const uint8_t *bytes, size_t size);
