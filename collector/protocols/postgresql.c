/* Frames version 3 of PostgreSQL's protocol, whose messages are a type byte and a length.
 *
 * A call is a Query, or an Execute with the Parse, Bind and Describe before it and the Sync or
 * Flush straight after it. A Parse that is synced or flushed with no Execute is a call too. */
#include "collector/protocols/byte_order.h"
#include "collector/protocols/dialogue.h"
#include "collector/protocols/sql.h"

enum { HEADER_BYTES = 5, MAX_LENGTH = 1 << 30, MAX_STARTUP_LENGTH = 10000 };
enum { PROTOCOL_MAJOR = 3, REQUEST_MAJOR = 1234, CANCEL_REQUEST_MINOR = 5678 };
enum { MAX_UNALIGNED_CALLS = 1000 }; /* fewer than half of what a parser holds */
enum { MAX_NAME_BYTES = 63 };        /* the server ignores the rest */
enum { PEEKED_BYTES = 512 }; /* of a message that begins with names, or with an error's fields */

/* The pending queue has an entry for each message that the server owes an answer. After those of
 * one call, or of one run of control messages, comes an entry that marks its end. */
typedef enum {
    AWAITS_ACKNOWLEDGEMENT, /* of a Parse, Bind, Describe or Close */
    AWAITS_COMPLETION,      /* of an Execute */
    AWAITS_QUERY_READY,     /* ReadyForQuery, after a Query */
    AWAITS_SYNC_READY,      /* ReadyForQuery, after a Sync or the start-up */
    END_OF_CALL,
    END_OF_CONTROL,
} PostgresqlAwaits;

typedef struct {
    Dialogue dialogue;
    SqlStatements statements, portals; /* by the digests of their names */
    uint64_t calls, replies;
    bool awaits_encryption_answer, is_starting;
    bool has_executed;  /* the open call lacks only its Sync or Flush */
    bool ended_in_sync; /* the last call or control message did */
    bool repeats_sync;  /* the server ignored a Sync during COPY, and the next takes its place */
    bool is_aborted;    /* after an error, the server discards messages up to a Sync */
    bool is_replicating;
    bool is_aligned, was_misaligned; /* in mid-connection, of the answers with what awaits them */
    uint64_t reply_end;              /* of what has come of the open reply */
    char sqlstate[5];
} Postgresql;

typedef struct {
    uint8_t type;
    uint64_t size; /* with the header */
    Word body;     /* as much as has come: of SQL text all, and else at most PEEKED_BYTES */
} PostgresqlMessage;

static Direction server_direction(const Postgresql *postgresql)
{
    return direction_opposite(postgresql->dialogue.client);
}

/* Takes a string and its NUL off the body. If it does not end there, nothing is left. */
static Word take_string(Word *body)
{
    const size_t length = strnlen(body->at, body->size), size = MIN(length + 1, body->size);
    const Word string = {body->at, length};
    *body = (Word){body->at + size, body->size - size};
    return string;
}

static uint64_t take_name(Word *body)
{
    const Word name = take_string(body);
    return digest_bytes(0, name.at, MIN(name.size, MAX_NAME_BYTES));
}

static bool has_peeked(const PostgresqlMessage *message)
{
    return message->body.size >= MIN(message->size - HEADER_BYTES, PEEKED_BYTES);
}

static bool await(Postgresql *postgresql, PostgresqlAwaits awaits)
{
    return pending_calls_add(&postgresql->dialogue.pending, awaits) != NO_EXCHANGE;
}

/* Drops the entries that need no further answer, and emits the open reply if its end is among them.
 */
static void settle(Parser *parser, Postgresql *postgresql)
{
    Dialogue *dialogue = &postgresql->dialogue;
    const Direction direction = server_direction(postgresql);
    for (uint32_t awaits; pending_calls_oldest(&dialogue->pending, &awaits) != NO_EXCHANGE;
         pending_calls_answer(&dialogue->pending)) {
        if (awaits < END_OF_CALL && (!postgresql->is_aborted || awaits == AWAITS_SYNC_READY))
            return;
        if (awaits == END_OF_CONTROL)
            dialogue->messages[direction].kind = MESSAGE_CONTROL;
        if (awaits >= END_OF_CALL)
            dialogue_close(parser, dialogue, direction, postgresql->reply_end);
        postgresql->replies += awaits == END_OF_CALL;
    }
}

static bool end_call(Parser *parser, Postgresql *postgresql, uint64_t end)
{
    Dialogue *dialogue = &postgresql->dialogue;
    Message *call = &dialogue->messages[dialogue->client];
    const bool is_call = call->kind == MESSAGE_CALL;
    postgresql->calls += is_call;
    postgresql->has_executed = false;
    dialogue_close(parser, dialogue, dialogue->client, end);
    const bool fits = await(postgresql, is_call ? END_OF_CALL : END_OF_CONTROL);
    settle(parser, postgresql);
    return fits;
}

/* The keyword of the statement that a Query, Parse, Bind or Execute is about. */
static SqlKeyword statement_keyword(const Postgresql *postgresql, const PostgresqlMessage *message)
{
    Word body = message->body;
    if (message->type != 'Q' && !has_peeked(message))
        return SQL_NEEDS_MORE;
    if (message->type == 'P' && !memchr(body.at, 0, MIN(body.size, PEEKED_BYTES)))
        return SQL_NO_KEYWORD;
    if (message->type == 'E')
        return sql_statements_get(&postgresql->portals, take_name(&body));
    if (message->type != 'Q')
        take_string(&body);
    if (message->type == 'B')
        return sql_statements_get(&postgresql->statements, take_name(&body));
    const uint64_t length = message->size - HEADER_BYTES - (message->body.size - body.size);
    return sql_first_keyword(body, length, SQL_POSTGRESQL);
}

/* Whether framing can begin with this message, in mid-connection. */
static bool is_recognisable(const PostgresqlMessage *message, SqlKeyword keyword)
{
    Word body = message->body;
    if (keyword != SQL_NO_KEYWORD)
        return true;
    take_string(&body);
    if (message->type == 'Q')
        return message->size <= PEEKED_BYTES && body.size == 0;
    if (message->type == 'E')
        return body.size == 4;
    take_string(&body);
    return body.size >= 2 && body.at[0] == 0; /* a count of parameters, or of their formats */
}

/* Adds a message to the open call. Returns what it awaits, or END_OF_CALL if nothing. */
static PostgresqlAwaits extend_call(Postgresql *postgresql, Message *call,
                                    const PostgresqlMessage *message, SqlKeyword keyword)
{
    Word body = message->body;
    switch (message->type) {
    case 'Q':
    case 'F':
        call->operation = sql_keyword_word(keyword, message->type == 'Q' ? "QUERY" : "FUNCTION");
        return AWAITS_QUERY_READY;
    case 'P':
        sql_statements_set(&postgresql->statements, take_name(&body), keyword);
        call->operation = word_of("PREPARE");
        return AWAITS_ACKNOWLEDGEMENT;
    case 'B':
        sql_statements_set(&postgresql->portals, take_name(&body), keyword);
        return AWAITS_ACKNOWLEDGEMENT;
    case 'E':
        call->operation = sql_keyword_word(keyword, "EXECUTE");
        postgresql->has_executed = true;
        return AWAITS_COMPLETION;
    case 'C':
        if (body.size > 1)
            sql_statements_set(body.at[0] == 'S' ? &postgresql->statements : &postgresql->portals,
                               take_name(&(Word){body.at + 1, body.size - 1}), SQL_NO_KEYWORD);
        return AWAITS_ACKNOWLEDGEMENT;
    case 'D':
        return AWAITS_ACKNOWLEDGEMENT;
    default:
        return message->type == 'S' ? AWAITS_SYNC_READY : END_OF_CALL;
    }
}

static bool is_one_of(uint8_t type, const char *types)
{
    return type && strchr(types, type);
}

static int64_t step_client(Parser *parser, Postgresql *postgresql, const FrameInput *input,
                           const PostgresqlMessage *message)
{
    Dialogue *dialogue = &postgresql->dialogue;
    const uint8_t type = message->type;
    const SqlKeyword keyword =
        is_one_of(type, "QPBE") ? statement_keyword(postgresql, message) : SQL_NO_KEYWORD;
    if (keyword == SQL_NEEDS_MORE || (type == 'C' && !has_peeked(message)))
        return STEP_NEEDS_MORE;
    if (!dialogue->knows_client && !(is_one_of(type, "QPBE") && is_recognisable(message, keyword)))
        return STEP_INVALID;
    dialogue_set_client(dialogue, input->direction);

    /* Data for COPY, its end or failure, a password, and the goodbye. */
    const bool is_aside = is_one_of(type, "dcfpX") || (type == 'S' && postgresql->repeats_sync);
    if (!is_aside && !is_one_of(type, "QPBEDCSHF"))
        return STEP_INVALID;
    const bool ends_earlier =
        is_aside || type == 'Q' || (postgresql->has_executed && !is_one_of(type, "SH"));
    if (ends_earlier && dialogue->is_open[input->direction] &&
        !end_call(parser, postgresql, input->position.offset))
        return STEP_INVALID;
    if (is_aside) {
        postgresql->repeats_sync &= type != 'S';
        return dialogue_interject(parser, dialogue, input, message->size, MESSAGE_CONTROL, "");
    }
    Message *call = dialogue_open(dialogue, input, MESSAGE_CONTROL);
    const PostgresqlAwaits awaits = extend_call(postgresql, call, message, keyword);
    if (call->operation.size) {
        call->kind = MESSAGE_CALL;
        call->exchange = postgresql->calls;
    }
    call->end = input->position.offset + message->size;
    postgresql->ended_in_sync = type == 'S';
    if ((awaits != END_OF_CALL && !await(postgresql, awaits)) ||
        (is_one_of(type, "QFSH") && !end_call(parser, postgresql, call->end)))
        return STEP_INVALID;
    return (int64_t)message->size;
}

static Word error_status(Postgresql *postgresql, Word fields)
{
    for (Word field; (field = take_string(&fields)).size;) {
        bool is_code = field.at[0] == 'C' && field.size == 1 + sizeof postgresql->sqlstate;
        for (size_t i = 1; is_code && i < field.size; i++)
            is_code = g_ascii_isupper(field.at[i]) || g_ascii_isdigit(field.at[i]);
        if (is_code)
            return (Word){memcpy(postgresql->sqlstate, field.at + 1, field.size - 1),
                          field.size - 1};
    }
    return word_of("ERROR");
}

static bool is_answer(uint8_t type, PostgresqlAwaits awaits)
{
    if (awaits == AWAITS_ACKNOWLEDGEMENT)
        return is_one_of(type, "123Tn");
    return awaits == AWAITS_COMPLETION ? is_one_of(type, "CIs") : type == 'Z';
}

/* Answers that were due when framing began show only once one of them does not fit, at the latest
 * by the next ReadyForQuery. Until then the framer is not confirmed, so that it can still doubt. */
static void check_alignment(Parser *parser, Postgresql *postgresql, Message *reply, uint8_t type,
                            PostgresqlAwaits awaits)
{
    const bool is_misfit =
        awaits != AWAITS_QUERY_READY && is_one_of(type, "123TnCIsZ") && !is_answer(type, awaits);
    if (!postgresql->was_misaligned && (is_misfit || postgresql->calls > MAX_UNALIGNED_CALLS)) {
        postgresql->was_misaligned = true;
        parser_doubt_held_messages(parser);
    }
    if (postgresql->was_misaligned)
        reply->flags |= MESSAGE_UNSURE;
    postgresql->is_aligned = type == 'Z' && is_answer(type, awaits);
}

static void extend_reply(Parser *parser, Postgresql *postgresql, const FrameInput *input,
                         const PostgresqlMessage *message, PostgresqlAwaits awaits)
{
    Dialogue *dialogue = &postgresql->dialogue;
    const uint8_t type = message->type;
    Message *reply =
        dialogue_open(dialogue, input, postgresql->is_starting ? MESSAGE_CONTROL : MESSAGE_REPLY);
    postgresql->is_starting &= type != 'Z';
    reply->exchange = postgresql->replies;
    postgresql->reply_end = input->position.offset + message->size;
    if (type == 'D')
        return;
    if (!postgresql->is_aligned && !parser_saw_start(parser))
        check_alignment(parser, postgresql, reply, type, awaits);
    if (type == 'E') {
        reply->status = error_status(postgresql, message->body);
        postgresql->is_aborted = awaits < AWAITS_QUERY_READY;
    } else if (is_one_of(type, "GW")) { /* It is the client's turn, to send data. */
        postgresql->repeats_sync = awaits == AWAITS_COMPLETION && postgresql->ended_in_sync;
        postgresql->is_replicating = type == 'W';
        reply->flags |= MESSAGE_CONTINUED;
        dialogue_close(parser, dialogue, input->direction, postgresql->reply_end);
    } else if (is_answer(type, awaits)) {
        if (parser_saw_start(parser) || postgresql->is_aligned || postgresql->was_misaligned)
            parser_confirm(parser);
        if (reply->status.size == 0)
            reply->status = word_of(postgresql->is_aborted ? "ABORTED" : "OK");
        postgresql->is_aborted = false;
        pending_calls_answer(&dialogue->pending);
        /* The client has not synced, and need not before it reads this. */
        if (postgresql->has_executed &&
            pending_calls_oldest(&dialogue->pending, NULL) == NO_EXCHANGE)
            end_call(parser, postgresql, dialogue->messages[dialogue->client].end);
    }
    settle(parser, postgresql);
}

/* It has a process id, a channel and a payload. */
static bool is_notification(const PostgresqlMessage *message)
{
    if (message->type != 'A' || message->body.size < 7 || message->size > 16384)
        return false;
    Word body = {message->body.at + 4, message->body.size - 4};
    const Word channel = take_string(&body);
    if (message->body.at[0] != 0 || channel.size == 0 || channel.size >= 64 || body.size == 0)
        return false;
    take_string(&body);
    return body.size == 0;
}

static int64_t step_server(Parser *parser, Postgresql *postgresql, const FrameInput *input,
                           const PostgresqlMessage *message)
{
    Dialogue *dialogue = &postgresql->dialogue;
    const uint8_t type = message->type;
    if (type != 'D' && !is_one_of(type, "CZT123EnstINSAKRGHWdcVv"))
        return STEP_INVALID;
    if ((type == 'E' || !dialogue->knows_client) && !has_peeked(message))
        return STEP_NEEDS_MORE;
    if (!dialogue->knows_client) {
        if (!is_notification(message))
            return STEP_INVALID;
        dialogue_set_client(dialogue, direction_opposite(input->direction));
        parser_confirm(parser);
    }
    if (type == 'A')
        return dialogue_interject(parser, dialogue, input, message->size, MESSAGE_ONE_WAY,
                                  "NOTIFY");
    uint32_t awaits;
    if (type == 'R')
        parser_confirm(parser);
    if (pending_calls_oldest(&dialogue->pending, &awaits) == NO_EXCHANGE || type == 'R' ||
        (type == 'd' && postgresql->is_replicating))
        return dialogue_interject(parser, dialogue, input, message->size, MESSAGE_CONTROL, "");
    extend_reply(parser, postgresql, input, message, awaits);
    return (int64_t)message->size;
}

/* The client's first messages have no type byte, and so begin with the high byte of a length. */
static int64_t step_startup(Parser *parser, Postgresql *postgresql, const FrameInput *input)
{
    if (input->size < 8)
        return parser_saw_start(parser) ? STEP_NEEDS_MORE : STEP_INVALID;
    const uint64_t size = big_endian(input->bytes, 4), major = big_endian(input->bytes + 4, 2),
                   minor = big_endian(input->bytes + 6, 2);
    if (size < 8 || size > MAX_STARTUP_LENGTH ||
        !(major == REQUEST_MAJOR || (major == PROTOCOL_MAJOR && minor < 16)))
        return STEP_INVALID;
    dialogue_set_client(&postgresql->dialogue, input->direction);
    if (major == PROTOCOL_MAJOR) {
        postgresql->is_starting = true;
        if (!await(postgresql, AWAITS_SYNC_READY) || !await(postgresql, END_OF_CONTROL))
            return STEP_INVALID;
    } else if (minor == CANCEL_REQUEST_MINOR) {
        parser_confirm(parser);
    } else {
        postgresql->awaits_encryption_answer = true;
    }
    return dialogue_interject(parser, &postgresql->dialogue, input, size, MESSAGE_CONTROL, "");
}

static int64_t step(Parser *parser, void *state, const FrameInput *input)
{
    Postgresql *postgresql = state;
    Dialogue *dialogue = &postgresql->dialogue;
    const int64_t stale = dialogue_skip_stale(parser, dialogue, input);
    if (stale)
        return stale;
    const bool may_be_client = dialogue_may_be_client(parser, dialogue, input->direction);
    if (may_be_client && input->bytes[0] == 0)
        return step_startup(parser, postgresql, input);
    if (postgresql->awaits_encryption_answer) {
        /* If it agrees, no later byte can be read, so the connection is left without messages. */
        if (may_be_client || input->bytes[0] != 'N')
            return STEP_INVALID;
        postgresql->awaits_encryption_answer = false;
        return dialogue_interject(parser, dialogue, input, 1, MESSAGE_CONTROL, "");
    }
    if (!dialogue->knows_client &&
        (parser_saw_start(parser) || !is_one_of(input->bytes[0], "QPBEA")))
        return STEP_INVALID;
    if (input->size < HEADER_BYTES)
        return STEP_NEEDS_MORE;
    const uint64_t size = 1 + big_endian(input->bytes + 1, 4);
    if (size < HEADER_BYTES || size > MAX_LENGTH)
        return STEP_INVALID;
    const size_t seen = (size_t)MIN(input->size, size) - HEADER_BYTES;
    const PostgresqlMessage message = {
        input->bytes[0],
        size,
        {(const char *)input->bytes + HEADER_BYTES,
         is_one_of(input->bytes[0], "QP") ? seen : MIN(seen, PEEKED_BYTES)}};
    return may_be_client && message.type != 'A' ? step_client(parser, postgresql, input, &message)
           : dialogue_may_be_server(parser, dialogue, input->direction)
               ? step_server(parser, postgresql, input, &message)
               : STEP_INVALID;
}

/* Whether a header of one of these types, for less than 64 KiB, may begin at this offset. */
static bool may_be_header(const FrameInput *input, size_t at, const char *types)
{
    return at >= input->size ||
           (is_one_of(input->bytes[at], types) &&
            memcmp(input->bytes + at + 1, "\0", MIN(2, input->size - at - 1)) == 0);
}

/* A row's values look much like one header, so the next is checked too. */
static size_t find_start(const void *state, const FrameInput *input)
{
    const Dialogue *dialogue = state;
    const bool seeks_reply = dialogue->knows_client && input->direction != dialogue->client;
    for (size_t at = 0; at < input->size; at++) {
        if (!may_be_header(input, at, seeks_reply ? "12T" : "QPB"))
            continue;
        if (at + HEADER_BYTES > input->size)
            return at;
        const size_t size = 1 + big_endian(input->bytes + at + 1, 4);
        if (size >= HEADER_BYTES &&
            may_be_header(input, at + size, seeks_reply ? "2TtnDCEZ" : "QPBDESH"))
            return at;
    }
    return input->size;
}

static void clear(void *state)
{
    Postgresql *postgresql = state;
    dialogue_clear(state);
    sql_statements_clear(&postgresql->statements);
    sql_statements_clear(&postgresql->portals);
}

const Framer POSTGRESQL_FRAMER = {.name = "postgresql",
                                  .state_bytes = sizeof(Postgresql),
                                  .step = step,
                                  .finish = dialogue_finish,
                                  .clear = clear,
                                  .find_start = find_start};
