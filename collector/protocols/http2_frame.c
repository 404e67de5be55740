#include "collector/protocols/http2_frame.h"

#include <glib.h>

enum { ANY_LENGTH = (1 << 24) - 1, DEFAULT_MAX_LENGTH = 1 << 14, SETTING_BYTES = 6 };
enum { ON_STREAM = 1 << 0, ON_CONNECTION = 1 << 1 };

static const struct {
    uint8_t scope, flags;
    uint32_t min_length, max_length;
} RULES[] = {
    [NGHTTP2_DATA] = {ON_STREAM, NGHTTP2_FLAG_END_STREAM | NGHTTP2_FLAG_PADDED, 0, ANY_LENGTH},
    [NGHTTP2_HEADERS] = {ON_STREAM,
                         NGHTTP2_FLAG_END_STREAM | NGHTTP2_FLAG_END_HEADERS | NGHTTP2_FLAG_PADDED |
                             NGHTTP2_FLAG_PRIORITY,
                         0, ANY_LENGTH},
    [NGHTTP2_PRIORITY] = {ON_STREAM, 0, 5, 5},
    [NGHTTP2_RST_STREAM] = {ON_STREAM, 0, 4, 4},
    [NGHTTP2_SETTINGS] = {ON_CONNECTION, NGHTTP2_FLAG_ACK, 0, DEFAULT_MAX_LENGTH},
    [NGHTTP2_PUSH_PROMISE] = {ON_STREAM, NGHTTP2_FLAG_END_HEADERS | NGHTTP2_FLAG_PADDED, 4,
                              ANY_LENGTH},
    [NGHTTP2_PING] = {ON_CONNECTION, NGHTTP2_FLAG_ACK, 8, 8},
    [NGHTTP2_GOAWAY] = {ON_CONNECTION, 0, 8, ANY_LENGTH},
    [NGHTTP2_WINDOW_UPDATE] = {ON_STREAM | ON_CONNECTION, 0, 4, 4},
    [NGHTTP2_CONTINUATION] = {ON_STREAM, NGHTTP2_FLAG_END_HEADERS, 0, ANY_LENGTH},
};

bool http2_frame_is_valid(const Http2Frame *frame)
{
    if (frame->type >= G_N_ELEMENTS(RULES)) /* Extensions are ignored. */
        return frame->length <= DEFAULT_MAX_LENGTH;
    return (RULES[frame->type].scope & (frame->stream ? ON_STREAM : ON_CONNECTION)) &&
           frame->length >= RULES[frame->type].min_length &&
           frame->length <= RULES[frame->type].max_length &&
           (frame->type != NGHTTP2_SETTINGS || frame->length % SETTING_BYTES == 0);
}

bool http2_frame_is_typical(const Http2Frame *frame)
{
    /* An empty DATA frame has a use only at the end of a stream. Zeros often look like one. */
    return frame->type < G_N_ELEMENTS(RULES) && !(frame->flags & ~RULES[frame->type].flags) &&
           frame->length <= DEFAULT_MAX_LENGTH && (frame->stream == 0 || frame->stream % 2 == 1) &&
           (frame->length > 0 || frame->flags || frame->type == NGHTTP2_SETTINGS);
}

static bool begins_typical_frames(const uint8_t *bytes, size_t size)
{
    enum { CHECKED_FRAMES = 4 };
    for (size_t at = 0, i = 0; i < CHECKED_FRAMES && at + HTTP2_HEADER_BYTES <= size; i++) {
        const Http2Frame frame = http2_frame(bytes + at);
        if (!http2_frame_is_typical(&frame) || !http2_frame_is_valid(&frame))
            return false;
        at += HTTP2_HEADER_BYTES + frame.length;
    }
    return true;
}

size_t http2_find_headers(const uint8_t *bytes, size_t size)
{
    enum { TYPE_AT = 3, FLAGS_AT = 4 };
    for (size_t at = 0; at < size; at++) {
        const bool may_be_headers =
            at + FLAGS_AT >= size || (bytes[at + TYPE_AT] == NGHTTP2_HEADERS &&
                                      bytes[at + FLAGS_AT] & NGHTTP2_FLAG_END_HEADERS);
        if (bytes[at] == 0 && may_be_headers && begins_typical_frames(bytes + at, size - at))
            return at;
    }
    return size;
}
