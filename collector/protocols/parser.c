#include "collector/protocols/parser.h"

#define AWAITS_CALL UINT64_MAX

/* A framer that is still unsure after this many messages has failed. */
enum { MAX_HELD_MESSAGES = 4096 };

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
    uint64_t offsets[DIRECTIONS];
    bool has_consumed[DIRECTIONS], has_finished[DIRECTIONS];
    bool saw_start, confirmed;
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
    parser->confirmed = true;
}

bool parser_is_confirmed(const Parser *parser)
{
    return parser->confirmed;
}

uint64_t parser_offset(const Parser *parser, Direction direction)
{
    return parser->offsets[direction];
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

void parser_emit(Parser *parser, const Message *message)
{
    if (message->end <= message->start.offset)
        return;
    const Connection *connection = parser->connection;
    char operation[MAX_WORD_BYTES + 1], status[MAX_WORD_BYTES + 1];
    TraceMessage framed = {
        .first_call = message->start.call,
        .last_call = call_before(&connection->streams[message->direction], message->end),
        .start = message->start.in_call,
        .kind = (uint8_t)message->kind,
        .flags = (uint8_t)(message->flags | parser->added_flags),
        .bytes = message->end - message->start.offset,
        .exchange = message->exchange,
        .protocol = message->protocol ? message->protocol : parser->framer->name,
        .operation = terminated(message->operation, operation),
        .status = terminated(message->status, status),
    };
    if (parser->confirmed && framed.last_call != NO_ID && !holds_messages(parser)) {
        connection->sink.take(connection->sink.data, &framed, message->digest);
        return;
    }
    if (!parser->held) {
        parser->held = g_array_new(false, false, sizeof(HeldMessage));
        g_array_set_clear_func(parser->held, clear_held);
    }
    framed.operation = copy_word(framed.operation);
    framed.status = copy_word(framed.status);
    const HeldMessage held = {framed, message->direction, message->end, message->digest};
    g_array_append_val(parser->held, held);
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
    if (parser->offsets[direction] == AWAITS_CALL)
        parser->offsets[direction] = parser->connection->streams[direction].end;
}

/* Consumes what it can, and returns the result of the step that stopped it. */
static int step_through(Parser *parser, Direction direction)
{
    const Stream *stream = &parser->connection->streams[direction];
    uint64_t *offset = &parser->offsets[direction];
    while (*offset < stream->end) {
        const uint64_t size = stream->end - *offset;
        if (size > stream->size) /* It needs bytes that were not copied. */
            return STEP_INVALID;
        const FrameInput input = {stream->bytes + (stream->size - size), (size_t)size, direction,
                                  stream_position(stream, *offset)};
        const int64_t consumed = parser->framer->step(parser, parser->state, &input);
        if (consumed == STEP_NEEDS_MORE && size >= MAX_LOOKAHEAD_BYTES)
            return STEP_INVALID;
        if (consumed <= 0)
            return (int)consumed;
        if (parser->held && parser->held->len > MAX_HELD_MESSAGES && !parser->confirmed)
            return STEP_INVALID;
        parser->has_consumed[direction] = true;
        *offset += (uint64_t)consumed;
    }
    return STEP_NEEDS_MORE;
}

int parser_run(Parser *parser, Direction direction)
{
    if (holds_messages(parser))
        release_held(parser, direction, false);
    const int result = step_through(parser, direction);
    if (holds_messages(parser))
        release_held(parser, direction, false);
    if (result == STEP_INVALID && !parser->saw_start && !parser->has_consumed[direction]) {
        parser->offsets[direction] = AWAITS_CALL;
        return STEP_NEEDS_MORE;
    }
    return result;
}

void parser_finish(Parser *parser, Direction direction)
{
    finish_at(parser, direction, parser->connection->streams[direction].end);
}
