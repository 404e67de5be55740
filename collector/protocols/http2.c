/* HTTP/2 (RFC 9113), and gRPC over it. A stream is one exchange. Each of its DATA frames and field
 * blocks is a part of the call or of the reply. Nothing is kept for each open stream. */
#include "collector/protocols/byte_order.h"
#include "collector/protocols/header_cursor.h"
#include "collector/protocols/http2_fields.h"
#include "collector/protocols/http2_frame.h"

enum {
    /* In mid-connection, this many typical frames are as sure a sign as a pseudo-header. */
    CONVINCING_FRAMES = 16,
    RECENT_STREAMS = 512,
    PRIORITY_BYTES = 5,
    PROMISED_STREAM_BYTES = 4,
    GRPC_PREFIX_BYTES = 5,
};

/* After an attach, the fields that mark a call as gRPC may be unknown. */
typedef enum { STREAM_HTTP, STREAM_UNKNOWN, STREAM_GRPC } Http2StreamUse;

/* One direction. */
typedef struct {
    Http2Decoder *decoder;
    bool has_begun;
    /* The field block in progress: its first frame, and what is left of its latest frame. */
    bool in_block, in_last_frame;
    Http2Frame first_frame;
    StreamPosition start;
    uint32_t fragment_bytes, padding_bytes;
} Http2Sender;

typedef struct {
    Http2Sender senders[DIRECTIONS];
    bool knows_client;
    Direction requests;
    uint32_t typical_frames;
    /* Of the streams that were seen to open; 0 before any. A client numbers them upwards. */
    uint32_t first_stream, last_stream;
    uint64_t exchange_offset;            /* added to a stream's number */
    uint8_t recent_uses[RECENT_STREAMS]; /* Http2StreamUse */
    /* The latest stream's path, if that would be its operation as a gRPC call. */
    uint16_t path_size;
    char path[MAX_WORD_BYTES];
    uint8_t older_use; /* the highest of all streams, which stands for those that are not recent */
} Http2;

static void set_client(Http2 *http, Direction requests)
{
    if (!http->knows_client)
        http->requests = requests;
    http->knows_client = true;
}

static bool saw_stream_open(const Http2 *http, uint32_t stream)
{
    return stream >= http->first_stream && stream <= http->last_stream;
}

static Http2StreamUse stream_use(const Http2 *http, uint32_t stream)
{
    if (!saw_stream_open(http, stream))
        return STREAM_UNKNOWN;
    return (http->last_stream - stream) / 2 < RECENT_STREAMS
               ? http->recent_uses[stream / 2 % RECENT_STREAMS]
               : http->older_use;
}

static void open_stream(Http2 *http, uint32_t stream, Http2StreamUse use)
{
    http->first_stream = http->first_stream ? http->first_stream : stream;
    http->last_stream = stream;
    http->recent_uses[stream / 2 % RECENT_STREAMS] = (uint8_t)use;
    http->older_use = (uint8_t)MAX(http->older_use, use);
}

static bool awaits_use(const Http2 *http, uint32_t stream)
{
    return stream % 2 == 1 && saw_stream_open(http, stream) &&
           (http->last_stream - stream) / 2 < RECENT_STREAMS &&
           stream_use(http, stream) == STREAM_UNKNOWN;
}

static void learn_grpc(Http2 *http, uint32_t stream)
{
    http->older_use = http->recent_uses[stream / 2 % RECENT_STREAMS] = STREAM_GRPC;
}

/* What a frame is, as far as its header tells. Pushed streams, with even numbers, are control. */
static void classify(const Http2 *http, const Http2Frame *frame, Message *message)
{
    const bool is_part = frame->type == NGHTTP2_DATA || frame->type == NGHTTP2_HEADERS;
    message->kind = MESSAGE_CONTROL;
    message->exchange = NO_EXCHANGE;
    if (frame->stream % 2 == 0 || (!is_part && frame->type != NGHTTP2_RST_STREAM))
        return;
    const bool saw_open = saw_stream_open(http, frame->stream);
    if (saw_open) {
        message->exchange = frame->stream + http->exchange_offset;
        message->protocol = stream_use(http, frame->stream) == STREAM_GRPC ? "grpc" : NULL;
    }
    const bool is_reply = http->knows_client && message->direction != http->requests;
    if (!is_part) {
        message->flags = saw_open ? MESSAGE_CANCELS : 0;
    } else if (is_reply || saw_open) {
        message->kind = is_reply ? MESSAGE_REPLY : MESSAGE_CALL;
        message->flags = frame->flags & NGHTTP2_FLAG_END_STREAM ? 0 : MESSAGE_CONTINUED;
    } else {
        message->flags = MESSAGE_UNSURE;
    }
}

/* A gRPC call is a POST with a body, to a path of a certain form. */
static Http2StreamUse judge_use(const Http2Frame *frame, const Http2Fields *fields)
{
    if (fields->has_content_type || !fields->has_unknown)
        return fields->is_grpc ? STREAM_GRPC : STREAM_HTTP;
    const bool may_be_post =
        fields->method_size == 0 || word_is((Word){fields->method, fields->method_size}, "POST");
    return may_be_post && !(frame->flags & NGHTTP2_FLAG_END_STREAM) &&
                   (fields->has_grpc_path || !fields->has_path)
               ? STREAM_UNKNOWN
               : STREAM_HTTP;
}

/* Leaves the operation empty if it depends on a field that is unknown. */
static Word name_operation(const Parser *parser, Http2StreamUse use, const Http2Fields *fields,
                           HttpOperation *operation)
{
    const Word method = {fields->method, fields->method_size};
    const Word path = {fields->path, fields->path_size};
    if (use == STREAM_GRPC && (fields->has_grpc_path || !fields->has_path))
        return path;
    if (use == STREAM_UNKNOWN || method.size == 0)
        return word_of("");
    http_operation_set(operation, method, parser_keeps_paths(parser) ? path : word_of(""));
    return (Word){operation->text, operation->size};
}

static Word name_status(Http2StreamUse use, const Http2Fields *fields)
{
    if (fields->grpc_status)
        return word_of(fields->grpc_status);
    /* A gRPC call that fails has status 200 too, and its trailers may be unknown. */
    const bool may_be_grpc =
        fields->is_grpc || (fields->has_unknown && !fields->has_content_type && use != STREAM_HTTP);
    if (!fields->status[0] || (may_be_grpc && memcmp(fields->status, "200", 3) == 0))
        return word_of("");
    return (Word){fields->status, sizeof fields->status};
}

static bool opens_stream(const Parser *parser, const Http2 *http, Direction direction,
                         const Http2Frame *frame, const Http2Fields *fields)
{
    if (!http->knows_client || direction != http->requests || frame->type != NGHTTP2_HEADERS ||
        frame->stream % 2 == 0 || frame->stream <= http->last_stream)
        return false;
    /* The first block that is seen may be the trailers of an earlier stream. */
    return fields->is_request || http->last_stream || !(frame->flags & NGHTTP2_FLAG_END_STREAM) ||
           parser_saw_start(parser);
}

static void end_block(Parser *parser, Http2 *http, Direction direction, uint64_t end)
{
    Http2Sender *sender = &http->senders[direction];
    const Http2Frame *frame = &sender->first_frame;
    const Http2Fields *fields = http2_decoder_end_block(sender->decoder);
    sender->in_block = false;
    if (frame->type == NGHTTP2_HEADERS && (fields->is_request || fields->status[0])) {
        set_client(http, fields->is_request ? direction : direction_opposite(direction));
        parser_confirm(parser);
    }
    Message message = {.direction = direction, .start = sender->start, .end = end};
    HttpOperation operation;
    if (opens_stream(parser, http, direction, frame, fields)) {
        const Http2StreamUse use = judge_use(frame, fields);
        open_stream(http, frame->stream, use);
        message.operation = name_operation(parser, use, fields, &operation);
        http->path_size = use == STREAM_UNKNOWN && fields->has_grpc_path ? fields->path_size : 0;
        memcpy(http->path, fields->path, http->path_size);
    } else if (fields->grpc_status && awaits_use(http, frame->stream)) {
        learn_grpc(http, frame->stream);
    }
    classify(http, frame, &message);
    if (message.kind == MESSAGE_REPLY) {
        message.status = name_status(stream_use(http, frame->stream), fields);
        if (fields->status[0] == '1') {
            message.kind = MESSAGE_CONTROL;
            message.flags = 0;
        }
    }
    parser_emit(parser, &message);
}

/* Consumes `used` bytes, and then what it can of the frame's fragment and padding. */
static int64_t read_fragment(Parser *parser, Http2 *http, const FrameInput *input, size_t used)
{
    Http2Sender *sender = &http->senders[input->direction];
    const uint32_t size = (uint32_t)MIN(sender->fragment_bytes, input->size - used);
    if (size > 0)
        http2_decoder_add(sender->decoder, input->bytes + used, size);
    sender->fragment_bytes -= size;
    used += size;
    if (sender->fragment_bytes > 0)
        return (int64_t)used;
    used += sender->padding_bytes;
    if (sender->in_last_frame)
        end_block(parser, http, input->direction, input->position.offset + used);
    return (int64_t)used;
}

static int64_t read_block_frame(Parser *parser, Http2 *http, const FrameInput *input,
                                const Http2Frame *frame)
{
    Http2Sender *sender = &http->senders[input->direction];
    const bool is_padded = !sender->in_block && frame->flags & NGHTTP2_FLAG_PADDED;
    uint32_t prefix = is_padded;
    if (frame->type == NGHTTP2_PUSH_PROMISE)
        prefix += PROMISED_STREAM_BYTES;
    else if (frame->type == NGHTTP2_HEADERS && frame->flags & NGHTTP2_FLAG_PRIORITY)
        prefix += PRIORITY_BYTES;
    if (input->size < HTTP2_HEADER_BYTES + prefix)
        return STEP_NEEDS_MORE;
    const uint32_t padding = is_padded ? input->bytes[HTTP2_HEADER_BYTES] : 0;
    if (prefix + padding > frame->length)
        return STEP_INVALID;
    if (!sender->in_block) {
        if (!sender->decoder)
            sender->decoder = http2_decoder_new(parser_saw_start(parser));
        http2_decoder_begin_block(sender->decoder);
        sender->in_block = true;
        sender->first_frame = *frame;
        sender->start = input->position;
    }
    sender->in_last_frame = frame->flags & NGHTTP2_FLAG_END_HEADERS;
    sender->fragment_bytes = frame->length - prefix - padding;
    sender->padding_bytes = padding;
    return read_fragment(parser, http, input, HTTP2_HEADER_BYTES + prefix);
}

/* Emits a frame whose payload is not needed. */
static int64_t skip_frame(Parser *parser, const Http2 *http, const FrameInput *input,
                          const Http2Frame *frame, uint32_t size)
{
    Message message = message_at(input, size);
    classify(http, frame, &message);
    parser_emit(parser, &message);
    return size;
}

/* A gRPC message begins with a flag for compression, and its length. Where that is exactly the rest
 * of a frame, the stream is a gRPC call. */
static int64_t read_unknown_data(Parser *parser, Http2 *http, const FrameInput *input,
                                 const Http2Frame *frame)
{
    if (input->size < HTTP2_HEADER_BYTES + GRPC_PREFIX_BYTES)
        return STEP_NEEDS_MORE;
    const uint8_t *prefix = input->bytes + HTTP2_HEADER_BYTES;
    Message message = message_at(input, HTTP2_HEADER_BYTES + frame->length);
    if (prefix[0] <= 1 && big_endian(prefix + 1, 4) == frame->length - GRPC_PREFIX_BYTES) {
        learn_grpc(http, frame->stream);
        if (frame->stream == http->last_stream && input->direction == http->requests)
            message.operation = (Word){http->path, http->path_size};
    }
    classify(http, frame, &message);
    parser_emit(parser, &message);
    return HTTP2_HEADER_BYTES + frame->length;
}

static int64_t read_frame(Parser *parser, Http2 *http, const FrameInput *input)
{
    if (input->size < HTTP2_HEADER_BYTES)
        return STEP_NEEDS_MORE;
    const Http2Sender *sender = &http->senders[input->direction];
    const Http2Frame frame = http2_frame(input->bytes);
    if (!http2_frame_is_valid(&frame) || sender->in_block != (frame.type == NGHTTP2_CONTINUATION) ||
        (sender->in_block && frame.stream != sender->first_frame.stream))
        return STEP_INVALID;
    if (frame.type == NGHTTP2_HEADERS || frame.type == NGHTTP2_PUSH_PROMISE || sender->in_block)
        return read_block_frame(parser, http, input, &frame);
    if (http->typical_frames < CONVINCING_FRAMES && http2_frame_is_typical(&frame) &&
        ++http->typical_frames == CONVINCING_FRAMES)
        parser_confirm(parser);
    if (frame.type == NGHTTP2_DATA && frame.length >= GRPC_PREFIX_BYTES &&
        !(frame.flags & NGHTTP2_FLAG_PADDED) && awaits_use(http, frame.stream))
        return read_unknown_data(parser, http, input, &frame);
    return skip_frame(parser, http, input, &frame, HTTP2_HEADER_BYTES + frame.length);
}

/* A client begins with fixed text, and a server with its settings. */
static int64_t read_preface(Parser *parser, Http2 *http, const FrameInput *input)
{
    const bool is_client = input->bytes[0] != 0;
    if (is_client ? memcmp(input->bytes, NGHTTP2_CLIENT_MAGIC,
                           MIN(input->size, NGHTTP2_CLIENT_MAGIC_LEN)) != 0
                  : input->size > 3 && input->bytes[3] != NGHTTP2_SETTINGS)
        return STEP_INVALID;
    if (input->size < (is_client ? NGHTTP2_CLIENT_MAGIC_LEN : HTTP2_HEADER_BYTES))
        return STEP_NEEDS_MORE;
    set_client(http, is_client ? input->direction : direction_opposite(input->direction));
    if (is_client != (input->direction == http->requests))
        return STEP_INVALID;
    /* After an upgrade, stream 1 answers the request that asked for it. */
    const uint64_t upgraded = parser_handed_over_call(parser);
    if (upgraded != NO_EXCHANGE && !http->last_stream) {
        http->exchange_offset = upgraded - 1;
        open_stream(http, 1, STREAM_HTTP);
    }
    if (!is_client)
        return read_frame(parser, http, input);
    parser_confirm(parser);
    return skip_frame(parser, http, input, &(Http2Frame){0}, NGHTTP2_CLIENT_MAGIC_LEN);
}

static int64_t read_first_bytes(Parser *parser, Http2 *http, const FrameInput *input)
{
    /* A connection that was accepted before an attach may still have its preface to come. */
    if (parser_saw_start(parser) || input->bytes[0] == NGHTTP2_CLIENT_MAGIC[0])
        return read_preface(parser, http, input);
    if (input->bytes[0] != 0)
        return STEP_INVALID;
    if (input->size < HTTP2_HEADER_BYTES)
        return STEP_NEEDS_MORE;
    const Http2Frame frame = http2_frame(input->bytes);
    return http2_frame_is_typical(&frame) ? read_frame(parser, http, input) : STEP_INVALID;
}

static int64_t step(Parser *parser, void *state, const FrameInput *input)
{
    Http2 *http = state;
    Http2Sender *sender = &http->senders[input->direction];
    if (sender->fragment_bytes > 0)
        return read_fragment(parser, http, input, 0);
    if (sender->has_begun)
        return read_frame(parser, http, input);
    const int64_t consumed = read_first_bytes(parser, http, input);
    sender->has_begun = consumed > 0;
    return consumed;
}

static void clear(void *state)
{
    Http2 *http = state;
    for (Direction direction = 0; direction < DIRECTIONS; direction++)
        g_clear_pointer(&http->senders[direction].decoder, http2_decoder_free);
}

static size_t find_start(const void *state G_GNUC_UNUSED, const FrameInput *input)
{
    return http2_find_headers(input->bytes, input->size);
}

static BodyPart next_part(const void *state, Direction direction)
{
    const Http2Sender *sender = &((const Http2 *)state)->senders[direction];
    return sender->has_begun && sender->fragment_bytes == 0 ? PART_HTTP2_FRAME : PART_UNKNOWN;
}

const Framer HTTP2_FRAMER = {.name = "http/2",
                             .state_bytes = sizeof(Http2),
                             .step = step,
                             .clear = clear,
                             .find_start = find_start,
                             .next_part = next_part};
