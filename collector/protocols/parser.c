#include "collector/protocols/parser.h"

#define AWAITS_CALL UINT64_MAX

enum {
    /* A framer that is still unsure after this many messages has failed. */
    MAX_HELD_MESSAGES = 4096,
    /* A search has every byte copied. After this many, only the starts of calls are tried. */
    MAX_SEARCHED_BYTES = 256 << 10,
    /* A smaller part may be all that its sender has to say for a long time, and is not kept back.
     */
    LEAST_JOINED_BYTES = 4096,
};

/* A message that waits for its last byte, or for its framer to be confirmed. */
typedef struct {
    TraceMessage message; /* it owns the operation and the status; `last_call` may be NO_ID */
    Direction direction;
    uint64_t end, digest;
} HeldMessage;

struct Parser {
    const Framer *framer;
    Connection *connection;
    GArray *held; /* HeldMessage; NULL until there is one */
    HeldMessage
        body; /* the latest parts of a large body, as one; its `end` is 0 if there are none */
    uint64_t offsets[DIRECTIONS];
    bool has_consumed[DIRECTIONS], has_finished[DIRECTIONS];
    bool saw_start, confirmed;
    /* A start that a search has found may be text inside another protocol's message. So the framer
     * is believed only once it has also taken a step at the start of a call. */
    bool is_sure, has_begun_a_call;
    bool is_searching[DIRECTIONS];
    uint32_t searched_bytes[DIRECTIONS];
    uint32_t added_flags; /* MessageFlags */
    max_align_t state[];
};

Parser *parser_new(const Framer *framer, Connection *connection, bool at_start)
{
    Parser *parser = g_malloc0(sizeof *parser + framer->state_bytes);
    *parser = (Parser){.framer = framer,
                       .connection = connection,
                       .saw_start = at_start,
                       .added_flags = at_start ? 0 : MESSAGE_JOINED_LATE};
    for (Direction direction = 0; direction < DIRECTIONS; direction++) {
        const Stream *stream = &connection->streams[direction];
        parser->offsets[direction] = at_start ? stream->end - stream->size : AWAITS_CALL;
    }
    return parser;
}

bool parser_saw_start(const Parser *parser)
{
    return parser->saw_start;
}

Side parser_side(const Parser *parser)
{
    return parser->connection->side;
}

bool parser_keeps_paths(const Parser *parser)
{
    return parser->connection->sink.keeps_paths;
}

void parser_hand_over_call(Parser *parser, uint64_t exchange)
{
    parser->connection->handed_over_call = exchange;
}

uint64_t parser_handed_over_call(const Parser *parser)
{
    return parser->connection->handed_over_call;
}

void parser_confirm(Parser *parser)
{
    parser->is_sure = true;
    parser->confirmed = parser->saw_start || parser->has_begun_a_call;
}

bool parser_is_confirmed(const Parser *parser)
{
    return parser->confirmed;
}

uint64_t parser_offset(const Parser *parser, Direction direction)
{
    return parser->offsets[direction];
}

BodyPart parser_next_part(const Parser *parser, Direction direction)
{
    return parser->framer->next_part && parser->has_consumed[direction]
               ? parser->framer->next_part(parser->state, direction)
               : PART_UNKNOWN;
}

static const char *terminated(Word word, char copy[MAX_WORD_BYTES + 1])
{
    if (word.size == 0 || word.size > MAX_WORD_BYTES)
        return "";
    bool is_ascii = true;
    for (size_t i = 0; i < word.size; i++) {
        if (g_ascii_iscntrl(word.at[i]))
            return "";
        is_ascii &= (uint8_t)word.at[i] < 0x80;
        copy[i] = word.at[i];
    }
    copy[word.size] = '\0';
    return is_ascii || g_utf8_validate(copy, -1, NULL) ? copy : "";
}

/* The call that moved the byte before `end`, or NO_ID if that is still to come. */
static CallId call_before(const Stream *stream, uint64_t end)
{
    return end <= stream->end ? stream_position(stream, end - 1).call : NO_ID;
}

static bool holds_messages(const Parser *parser)
{
    return parser->held && parser->held->len > 0;
}

void parser_doubt_held_messages(Parser *parser)
{
    for (guint i = 0; parser->held && i < parser->held->len; i++)
        g_array_index(parser->held, HeldMessage, i).message.flags |= MESSAGE_UNSURE;
}

static const char *copy_word(const char *word)
{
    return *word ? g_strdup(word) : "";
}

static void free_word(const char *word)
{
    if (*word)
        g_free((char *)word);
}

static void clear_held(void *element)
{
    const HeldMessage *held = element;
    free_word(held->message.operation);
    free_word(held->message.status);
}

static void hand_on_or_hold(Parser *parser, const HeldMessage *message)
{
    const MessageSink *sink = &parser->connection->sink;
    if (parser->confirmed && message->message.last_call != NO_ID && !holds_messages(parser)) {
        sink->take(sink->data, &message->message, message->digest);
        return;
    }
    if (!parser->held) {
        parser->held = g_array_new(false, false, sizeof(HeldMessage));
        g_array_set_clear_func(parser->held, clear_held);
    }
    HeldMessage held = *message;
    held.message.operation = copy_word(held.message.operation);
    held.message.status = copy_word(held.message.status);
    g_array_append_val(parser->held, held);
}

static void end_body(Parser *parser)
{
    if (parser->body.end)
        hand_on_or_hold(parser, &parser->body);
    parser->body.end = 0;
}

/* Such a part tells nothing but its size. */
static bool is_part_of_body(const Message *message)
{
    return message->flags == MESSAGE_CONTINUED &&
           message->end - message->start.offset >= LEAST_JOINED_BYTES && !message->operation.size &&
           !message->status.size && !message->digest;
}

static bool join_to_body(HeldMessage *body, const HeldMessage *part)
{
    TraceMessage *joined = &body->message;
    const TraceMessage *added = &part->message;
    if (!body->end || body->direction != part->direction || body->end != part->end - added->bytes ||
        joined->kind != added->kind || joined->flags != added->flags ||
        joined->exchange != added->exchange || joined->protocol != added->protocol)
        return false;
    body->end = part->end;
    joined->bytes += added->bytes;
    joined->last_call = added->last_call;
    return true;
}

void parser_emit(Parser *parser, const Message *message)
{
    if (message->end <= message->start.offset)
        return;
    const Stream *stream = &parser->connection->streams[message->direction];
    char operation[MAX_WORD_BYTES + 1], status[MAX_WORD_BYTES + 1];
    const HeldMessage framed = {
        {
            .first_call = message->start.call,
            .last_call = call_before(stream, message->end),
            .start = message->start.in_call,
            .kind = (uint8_t)message->kind,
            .flags = (uint8_t)(message->flags | parser->added_flags),
            .bytes = message->end - message->start.offset,
            .exchange = message->exchange,
            .protocol = message->protocol ? message->protocol : parser->framer->name,
            .operation = terminated(message->operation, operation),
            .status = terminated(message->status, status),
        },
        message->direction,
        message->end,
        message->digest};
    const bool is_body = parser->confirmed && is_part_of_body(message);
    if (is_body && join_to_body(&parser->body, &framed))
        return;
    end_body(parser);
    if (is_body)
        parser->body = framed;
    else
        hand_on_or_hold(parser, &framed);
}

/* Hands on the held messages that are whole. Those of an ended direction are cut short first. */
static void release_held(Parser *parser, Direction direction, bool has_ended)
{
    if (!holds_messages(parser))
        return;
    const Connection *connection = parser->connection;
    const Stream *stream = &connection->streams[direction];
    HeldMessage *all = (HeldMessage *)parser->held->data;
    guint kept = 0;
    for (guint i = 0; i < parser->held->len; i++) {
        HeldMessage held = all[i];
        if (held.direction == direction && held.message.last_call == NO_ID) {
            if (has_ended && held.end > stream->end) {
                held.message.flags |= MESSAGE_CUT;
                held.message.bytes -= held.end - stream->end;
                held.end = stream->end;
            }
            held.message.last_call = call_before(stream, held.end);
        }
        if (parser->confirmed && held.message.last_call != NO_ID) {
            connection->sink.take(connection->sink.data, &held.message, held.digest);
        } else {
            all[i] = all[kept];
            all[kept++] = held;
        }
    }
    g_array_set_size(parser->held, kept);
}

static void finish_at(Parser *parser, Direction direction, uint64_t end)
{
    if (parser->framer->finish && parser->has_consumed[direction] &&
        !parser->has_finished[direction])
        parser->framer->finish(parser, parser->state, direction, end);
    parser->has_finished[direction] = true;
    end_body(parser);
    release_held(parser, direction, true);
}

void parser_free(Parser *parser)
{
    parser->added_flags |= MESSAGE_CUT;
    for (Direction direction = 0; parser->confirmed && direction < DIRECTIONS; direction++)
        finish_at(parser, direction,
                  MIN(parser->offsets[direction], parser->connection->streams[direction].end));
    if (parser->framer->clear)
        parser->framer->clear(parser->state);
    explicit_bzero(parser->state, parser->framer->state_bytes);
    g_clear_pointer(&parser->held, g_array_unref);
    g_free(parser);
}

void parser_begin_call(Parser *parser, Direction direction)
{
    const uint64_t end = parser->connection->streams[direction].end;
    if (parser->offsets[direction] == AWAITS_CALL || parser->offsets[direction] == end) {
        parser->offsets[direction] = end;
        parser->is_searching[direction] = false;
    }
}

/* Returns false if the bytes from `offset` on were not all copied. */
static bool input_at(const Parser *parser, Direction direction, uint64_t offset, FrameInput *input)
{
    const Stream *stream = &parser->connection->streams[direction];
    const uint64_t size = stream->end - offset;
    if (size > stream->size)
        return false;
    *input = (FrameInput){stream->bytes + (stream->size - size), (size_t)size, direction,
                          stream_position(stream, offset)};
    return true;
}

/* Passes over `least` bytes, and on to where a message may begin, or else to the next call. */
static void search(Parser *parser, Direction direction, uint32_t least)
{
    uint64_t *offset = &parser->offsets[direction];
    FrameInput input;
    parser->is_searching[direction] = parser->framer->find_start &&
                                      parser->searched_bytes[direction] < MAX_SEARCHED_BYTES &&
                                      input_at(parser, direction, *offset + least, &input);
    if (!parser->is_searching[direction]) {
        *offset = AWAITS_CALL;
        return;
    }
    const size_t passed =
        least + (input.size ? parser->framer->find_start(parser->state, &input) : 0);
    parser->searched_bytes[direction] += (uint32_t)passed;
    *offset += passed;
}

/* Consumes what it can, and returns the result of the step that stopped it. */
static int step_through(Parser *parser, Direction direction)
{
    const Stream *stream = &parser->connection->streams[direction];
    uint64_t *offset = &parser->offsets[direction];
    while (*offset < stream->end) {
        FrameInput input;
        if (!input_at(parser, direction, *offset, &input))
            return STEP_INVALID;
        const int64_t consumed = parser->framer->step(parser, parser->state, &input);
        if (consumed == STEP_NEEDS_MORE && input.size >= MAX_LOOKAHEAD_BYTES)
            return STEP_INVALID;
        if (consumed <= 0)
            return (int)consumed;
        if (parser->held && parser->held->len > MAX_HELD_MESSAGES && !parser->confirmed)
            return STEP_INVALID;
        parser->has_consumed[direction] = true;
        parser->is_searching[direction] = false;
        parser->has_begun_a_call |= input.position.in_call == 0;
        parser->confirmed |= parser->is_sure && parser->has_begun_a_call;
        *offset += (uint64_t)consumed;
    }
    return STEP_NEEDS_MORE;
}

int parser_run(Parser *parser, Direction direction)
{
    HeldMessage *body = &parser->body;
    if (body->end && body->direction == direction && body->message.last_call == NO_ID)
        body->message.last_call = call_before(&parser->connection->streams[direction], body->end);
    if (holds_messages(parser))
        release_held(parser, direction, false);
    if (parser->is_searching[direction])
        search(parser, direction, 0);
    int result;
    while ((result = step_through(parser, direction)) == STEP_INVALID && !parser->saw_start &&
           !parser->has_consumed[direction])
        search(parser, direction, 1);
    if (holds_messages(parser))
        release_held(parser, direction, false);
    return result;
}

void parser_finish(Parser *parser, Direction direction)
{
    finish_at(parser, direction, parser->connection->streams[direction].end);
}
