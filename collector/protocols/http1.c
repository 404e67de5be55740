/* HTTP/1.0 and 1.1 (RFC 9112). A request or a response is one message, with its body. */
#include "collector/protocols/header_cursor.h"
#include "collector/protocols/http1_syntax.h"
#include "collector/protocols/pending_calls.h"

typedef enum {
    PHASE_START_LINE,
    PHASE_FIELDS,
    /* The head announced a body that may never come: the request awaits "100 Continue", or the
     * response's request was not seen, and may have been HEAD. */
    PHASE_POSSIBLE_BODY,
    PHASE_CHUNK_SIZE,
    PHASE_CHUNK_EXTENSION,
    PHASE_CHUNK_END,
    PHASE_TRAILERS,
    PHASE_UNTIL_CLOSE,
} Http1Phase;

/* What the response's framing depends on. */
typedef enum { METHOD_OTHER, METHOD_HEAD, METHOD_CONNECT } MethodClass;

/* The message that is passing in one direction. */
typedef struct {
    Http1Phase phase;
    bool in_long_line;
    MessageKind kind;
    StreamPosition start;
    uint64_t exchange, chunk_size;
    Http1Fields fields;
} Http1Message;

typedef struct {
    Http1Message messages[DIRECTIONS];
    PendingCalls pending;
    bool has_request, has_response, has_switched;
    Direction requests; /* once it has either */
    HttpOperation operation;
    char status[3];
    uint32_t answered_method; /* MethodClass */
} Http1;

static bool has_status(const Http1 *http, const char *status)
{
    return memcmp(http->status, status, sizeof http->status) == 0;
}

static void end_message(Parser *parser, Http1 *http, Direction direction, uint64_t end,
                        uint32_t flags)
{
    Http1Message *message = &http->messages[direction];
    const bool is_request = direction == http->requests;
    parser_emit(parser,
                &(Message){
                    .direction = direction,
                    .start = message->start,
                    .end = end,
                    .kind = message->kind,
                    .flags = flags | MESSAGE_IN_ORDER,
                    .exchange = message->exchange,
                    .operation = {http->operation.text, is_request ? http->operation.size : 0},
                    .status = {http->status, is_request ? 0 : sizeof http->status},
                });
    message->phase = PHASE_START_LINE;
}

static MethodClass method_class(Word method)
{
    if (word_is(method, "HEAD"))
        return METHOD_HEAD;
    return word_is(method, "CONNECT") ? METHOD_CONNECT : METHOD_OTHER;
}

static void begin_request(Parser *parser, Http1 *http, Http1Message *message,
                          const Http1Start *start)
{
    http->has_request = true;
    message->kind = MESSAGE_CALL;
    message->exchange = pending_calls_add(&http->pending, method_class(start->method));
    http_operation_set(&http->operation, start->method,
                       parser_keeps_paths(parser) ? http_target_path(start->target) : word_of(""));
}

static void begin_response(Parser *parser, Http1 *http, Http1Message *message,
                           const Http1Start *start)
{
    http->has_response = true;
    memcpy(http->status, start->status.at, sizeof http->status);
    message->exchange = pending_calls_oldest(&http->pending, &http->answered_method);
    const bool is_interim = http->status[0] == '1' && !has_status(http, "101");
    /* A server may send 408 or 503, unasked, before it closes the connection. */
    const bool is_unasked = message->exchange == NO_EXCHANGE && parser_saw_start(parser);
    message->kind = is_interim || is_unasked ? MESSAGE_CONTROL : MESSAGE_REPLY;
    if (!is_interim)
        pending_calls_answer(&http->pending);
}

static int64_t read_start_line(Parser *parser, Http1 *http, const FrameInput *input)
{
    const Http1Line line = http1_line(input->bytes, input->size);
    Http1Message *message = &http->messages[input->direction];
    /* Some clients send an empty line after a body. */
    if (http->has_request && input->direction == http->requests &&
        (line.text.size == 0 || (line.text.size == 1 && line.text.at[0] == '\r' && !line.size))) {
        const Message empty_line = message_at(input, line.size);
        parser_emit(parser, &empty_line);
        return (int64_t)line.size;
    }
    const Http1Start start = http1_start(&line);
    if (start.kind == START_INVALID || start.kind == START_UNFINISHED)
        return start.kind == START_INVALID ? STEP_INVALID : STEP_NEEDS_MORE;
    const bool is_request = start.kind == START_REQUEST;
    const Direction requests = is_request ? input->direction : direction_opposite(input->direction);
    if ((http->has_request || http->has_response) && requests != http->requests)
        return STEP_INVALID;
    /* In mid-connection, the first bytes may be only the end of a method. */
    if (is_request && !http->has_request && !parser_saw_start(parser) &&
        !http1_is_standard_method(start.method))
        return STEP_INVALID;
    http->requests = requests;
    *message = (Http1Message){
        .phase = PHASE_FIELDS, .in_long_line = line.is_partial, .start = input->position};
    (is_request ? begin_request : begin_response)(parser, http, message, &start);
    /* In mid-connection, one line could be text that another protocol carries. */
    if ((http->has_request && http->has_response) ||
        (parser_saw_start(parser) && (!line.is_partial || http1_is_standard_method(start.method))))
        parser_confirm(parser);
    return (int64_t)line.size;
}

/* The body begins at `offset`. Returns how many of its bytes to skip. */
static int64_t begin_body(Parser *parser, Http1 *http, Direction direction, uint64_t offset)
{
    Http1Message *message = &http->messages[direction];
    const Http1Fields *fields = &message->fields;
    if (fields->is_chunked) {
        message->phase = PHASE_CHUNK_SIZE;
        return 0;
    }
    if (direction != http->requests && (fields->has_coding || !fields->has_length)) {
        message->phase = PHASE_UNTIL_CLOSE;
        return ALL_REMAINING_BYTES;
    }
    end_message(parser, http, direction, offset + fields->length, 0);
    return (int64_t)fields->length;
}

/* Notes a switch of protocols, and returns whether the response may have a body. */
static bool end_response_head(Parser *parser, Http1 *http, Http1Message *message)
{
    http->has_switched = has_status(http, "101") ||
                         (http->answered_method == METHOD_CONNECT && http->status[0] == '2');
    if (has_status(http, "101") && message->fields.upgrades_to_http2) {
        message->kind = MESSAGE_CONTROL;
        parser_hand_over_call(parser, message->exchange);
    }
    return !http->has_switched && http->answered_method != METHOD_HEAD && http->status[0] != '1' &&
           !has_status(http, "204") && !has_status(http, "304");
}

/* Returns as begin_body() does. */
static int64_t end_head(Parser *parser, Http1 *http, Direction direction, uint64_t offset)
{
    Http1Message *message = &http->messages[direction];
    const Http1Fields *fields = &message->fields;
    const bool is_request = direction == http->requests;
    if (!is_request && !end_response_head(parser, http, message)) {
        end_message(parser, http, direction, offset, 0);
        return 0;
    }
    if (is_request ? fields->expects_continue && (fields->is_chunked || fields->length > 0)
                   : message->kind == MESSAGE_REPLY && message->exchange == NO_EXCHANGE) {
        message->phase = PHASE_POSSIBLE_BODY;
        return 0;
    }
    return begin_body(parser, http, direction, offset);
}

static int64_t read_fields(Parser *parser, Http1 *http, const FrameInput *input)
{
    Http1Message *message = &http->messages[input->direction];
    size_t done = 0;
    while (!message->in_long_line) {
        const Http1Line line = http1_line(input->bytes + done, input->size - done);
        if (line.size == 0)
            break;
        if (line.text.size > 0 && http1_field_may_matter(line.text) &&
            message->phase == PHASE_FIELDS && !http1_read_field(&message->fields, line.text))
            return done ? (int64_t)done : STEP_INVALID;
        done += line.size;
        message->in_long_line = line.is_partial;
        if (line.text.size > 0)
            continue;
        const uint64_t offset = input->position.offset + done;
        if (message->phase == PHASE_FIELDS)
            return (int64_t)done + end_head(parser, http, input->direction, offset);
        end_message(parser, http, input->direction, offset, 0);
        break;
    }
    return (int64_t)done;
}

static int64_t read_chunk_line(Http1Message *message, const FrameInput *input)
{
    const Http1Line line = http1_line(input->bytes, input->size);
    if (line.size == 0)
        return STEP_NEEDS_MORE;
    if (message->phase == PHASE_CHUNK_END) {
        message->phase = PHASE_CHUNK_SIZE;
        return line.text.size == 0 ? (int64_t)line.size : STEP_INVALID;
    }
    if (message->phase == PHASE_CHUNK_SIZE &&
        !http1_read_chunk_size(line.text, &message->chunk_size))
        return STEP_INVALID;
    if (line.is_partial) {
        message->phase = PHASE_CHUNK_EXTENSION;
        return (int64_t)line.size;
    }
    message->phase = message->chunk_size ? PHASE_CHUNK_END : PHASE_TRAILERS;
    return (int64_t)(line.size + message->chunk_size);
}

static bool may_omit_body(const Http1 *http, Direction direction)
{
    return direction != http->requests || pending_calls_oldest(&http->pending, NULL) == NO_EXCHANGE;
}

static int64_t read_possible_body(Parser *parser, Http1 *http, const FrameInput *input)
{
    const Direction direction = input->direction;
    if (may_omit_body(http, direction)) {
        const Http1Line line = http1_line(input->bytes, input->size);
        const Http1StartKind next = http1_start(&line).kind;
        const Http1Fields *fields = &http->messages[direction].fields;
        if (next == START_UNFINISHED && !(fields->has_length && input->size == fields->length))
            return STEP_NEEDS_MORE;
        if (next == (direction == http->requests ? START_REQUEST : START_RESPONSE)) {
            end_message(parser, http, direction, input->position.offset, 0);
            return read_start_line(parser, http, input);
        }
    }
    const int64_t skipped = begin_body(parser, http, direction, input->position.offset);
    if (skipped > 0)
        return skipped;
    return http->messages[direction].phase == PHASE_CHUNK_SIZE
               ? read_chunk_line(&http->messages[direction], input)
               : read_start_line(parser, http, input);
}

static int64_t step(Parser *parser, void *state, const FrameInput *input)
{
    Http1 *http = state;
    Http1Message *message = &http->messages[input->direction];
    if (message->in_long_line) {
        const uint8_t *newline = memchr(input->bytes, '\n', input->size);
        message->in_long_line = !newline;
        return newline ? newline + 1 - input->bytes : (int64_t)input->size;
    }
    switch (message->phase) {
    case PHASE_START_LINE:
        return http->has_switched ? STEP_SWITCHES : read_start_line(parser, http, input);
    case PHASE_FIELDS:
    case PHASE_TRAILERS:
        return read_fields(parser, http, input);
    case PHASE_POSSIBLE_BODY:
        return read_possible_body(parser, http, input);
    case PHASE_CHUNK_SIZE:
    case PHASE_CHUNK_EXTENSION:
    case PHASE_CHUNK_END:
        return read_chunk_line(message, input);
    case PHASE_UNTIL_CLOSE:
        break;
    }
    return STEP_INVALID;
}

static void finish(Parser *parser, void *state, Direction direction, uint64_t end)
{
    Http1 *http = state;
    const Http1Phase phase = http->messages[direction].phase;
    const bool is_whole = phase == PHASE_UNTIL_CLOSE ||
                          (phase == PHASE_POSSIBLE_BODY && may_omit_body(http, direction));
    if (phase != PHASE_START_LINE)
        end_message(parser, http, direction, end, is_whole ? 0 : MESSAGE_CUT);
}

static void clear(void *state)
{
    Http1 *http = state;
    pending_calls_clear(&http->pending);
}

/* A message may follow a body directly, and so need not begin a line. */
static size_t find_start(const void *state G_GNUC_UNUSED, const FrameInput *input)
{
    static const char *const starts[] = {"HTTP/1.", "GET /",    "HEAD /",    "POST /",
                                         "PUT /",   "DELETE /", "OPTIONS /", "PATCH /"};
    for (size_t at = 0; at < input->size; at++) {
        if (input->bytes[at] < 'D' || input->bytes[at] > 'P')
            continue;
        for (size_t i = 0; i < G_N_ELEMENTS(starts); i++)
            if (input->bytes[at] == (uint8_t)starts[i][0] &&
                memcmp(input->bytes + at, starts[i], MIN(strlen(starts[i]), input->size - at)) == 0)
                return at;
    }
    return input->size;
}

static BodyPart next_part(const void *state, Direction direction)
{
    const Http1Phase phase = ((const Http1 *)state)->messages[direction].phase;
    return phase == PHASE_CHUNK_END    ? PART_CHUNK_END
           : phase == PHASE_CHUNK_SIZE ? PART_CHUNK_SIZE
                                       : PART_UNKNOWN;
}

const Framer HTTP1_FRAMER = {.name = "http/1",
                             .state_bytes = sizeof(Http1),
                             .step = step,
                             .finish = finish,
                             .clear = clear,
                             .find_start = find_start,
                             .next_part = next_part};
