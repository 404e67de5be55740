/* Frames the client/server protocol of MySQL and MariaDB. A packet is three bytes of length, a
 * sequence number that is 0 for a command, and a payload. Replies are read by their own form and
 * not by the capabilities that were agreed, which are unknown in mid-connection. */
#include "collector/protocols/byte_order.h"
#include "collector/protocols/dialogue.h"
#include "collector/protocols/sql.h"

enum {
    HEADER_BYTES = 4,
    FULL_PACKET_BYTES = 0xffffff, /* the payload goes on in the next packet */
    PEEKED_BYTES = 24,            /* of a payload: enough for an OK packet's status flags */
    EOF_PACKET_BYTES = 5,         /* an OK packet that stands for one is longer */
    PROTOCOL_VERSION = 10,
};
enum { PACKET_OK = 0x00, PACKET_INFILE = 0xfb, PACKET_EOF = 0xfe, PACKET_ERROR = 0xff };
enum { CLIENT_COMPRESS = 0x20, CLIENT_SSL = 0x800, CLIENT_ZSTD = 1 << 26 };
enum { SERVER_MORE_RESULTS = 0x08, SERVER_CURSOR_EXISTS = 0x40 };
enum { PROGRESS_REPORT = 0xffff }; /* MariaDB's error code for what is no error */
#define LAST_PREPARED_ID UINT32_MAX

enum {
    COM_QUERY = 0x03,
    COM_BINLOG_DUMP = 0x12,
    COM_STMT_PREPARE = 0x16,
    COM_STMT_EXECUTE = 0x17,
    COM_STMT_CLOSE = 0x19,
    COM_BINLOG_DUMP_GTID = 0x1e,
    COM_STMT_BULK_EXECUTE = 0xfa,
};

/* A pending call's tag is one of these. Above TAG_BITS is the keyword of a statement to prepare. */
typedef enum {
    AWAITS_RESULTS,
    AWAITS_ROWS,
    AWAITS_PACKET,
    AWAITS_PREPARED,
    AWAITS_CONTROL, /* any packets, up to an OK or an error */
    AWAITS_NOTHING,
} MysqlAwaits;
enum { TAG_BITS = 3, TAG_MASK = (1 << TAG_BITS) - 1 };

static const struct {
    const char *name;
    MysqlAwaits awaits;
} COMMANDS[256] = {
    [0x01] = {"QUIT", AWAITS_NOTHING},
    [0x02] = {"USE", AWAITS_PACKET},
    [COM_QUERY] = {"QUERY", AWAITS_RESULTS},
    [0x04] = {"FIELD_LIST", AWAITS_ROWS},
    [0x07] = {"REFRESH", AWAITS_PACKET},
    [0x08] = {"SHUTDOWN", AWAITS_PACKET},
    [0x09] = {"STATISTICS", AWAITS_PACKET},
    [0x0a] = {"PROCESS_INFO", AWAITS_RESULTS},
    [0x0c] = {"KILL", AWAITS_PACKET},
    [0x0d] = {"DEBUG", AWAITS_PACKET},
    [0x0e] = {"PING", AWAITS_CONTROL},
    [0x11] = {"CHANGE_USER", AWAITS_CONTROL},
    [COM_BINLOG_DUMP] = {"BINLOG_DUMP", AWAITS_NOTHING},
    [0x15] = {"REGISTER_SLAVE", AWAITS_CONTROL},
    [COM_STMT_PREPARE] = {"PREPARE", AWAITS_PREPARED},
    [COM_STMT_EXECUTE] = {"EXECUTE", AWAITS_RESULTS},
    [0x18] = {"STMT_SEND_LONG_DATA", AWAITS_NOTHING},
    [COM_STMT_CLOSE] = {"STMT_CLOSE", AWAITS_NOTHING},
    [0x1a] = {"STMT_RESET", AWAITS_CONTROL},
    [0x1b] = {"SET_OPTION", AWAITS_PACKET},
    [0x1c] = {"FETCH", AWAITS_ROWS},
    [COM_BINLOG_DUMP_GTID] = {"BINLOG_DUMP_GTID", AWAITS_NOTHING},
    [0x1f] = {"RESET_CONNECTION", AWAITS_CONTROL},
    [COM_STMT_BULK_EXECUTE] = {"EXECUTE", AWAITS_RESULTS},
};

/* What the server's next packet is. */
typedef enum { AT_RESULT, AT_DEFINITIONS, AT_FIRST_ROW, AT_ROWS } MysqlPhase;

typedef struct {
    Dialogue dialogue;
    bool goes_on[DIRECTIONS]; /* the last packet was full */
    bool awaits_login, is_sending_file, is_replicating;
    SqlStatements statements;
    SqlKeyword last_prepared;

    MysqlPhase phase;
    uint64_t definitions_left; /* of columns and parameters */
    bool may_send_eof;         /* after the definitions that ended the last reply */
    char error_code[sizeof "65535"];
} Mysql;

typedef struct {
    const uint8_t *payload; /* at least PEEKED_BYTES of it have come, or all */
    size_t length;
    uint8_t sequence;
    int first; /* byte, or -1 */
} MysqlPacket;

static bool is_eof(const MysqlPacket *packet)
{
    return packet->first == PACKET_EOF && packet->length == EOF_PACKET_BYTES;
}

/* 0 if the packet ends before it does. */
static uint64_t integer_at(const MysqlPacket *packet, size_t at, size_t size)
{
    return at + size <= MIN(packet->length, PEEKED_BYTES)
               ? little_endian(packet->payload + at, size)
               : 0;
}

/* Reads a length-encoded integer, and moves `*at` past it. */
static uint64_t take_integer(const MysqlPacket *packet, size_t *at)
{
    const uint64_t first = integer_at(packet, (*at)++, 1);
    const size_t size = first == 0xfc ? 2 : first == 0xfd ? 3 : first == 0xfe ? 8 : 0;
    *at += size;
    return size ? integer_at(packet, *at - size, size) : first;
}

/* Of an OK or EOF packet. */
static uint64_t status_flags(const MysqlPacket *packet)
{
    if (is_eof(packet))
        return integer_at(packet, 3, 2);
    size_t at = 1;
    take_integer(packet, &at); /* affected rows */
    take_integer(packet, &at); /* last insert id */
    return integer_at(packet, at, 2);
}

static SqlKeyword command_keyword(const Mysql *mysql, const FrameInput *input,
                                  const MysqlPacket *packet)
{
    if (packet->first == COM_STMT_EXECUTE || packet->first == COM_STMT_BULK_EXECUTE) {
        const uint64_t id = integer_at(packet, 1, 4);
        return id == LAST_PREPARED_ID ? mysql->last_prepared
                                      : sql_statements_get(&mysql->statements, id);
    }
    if (packet->first != COM_QUERY && packet->first != COM_STMT_PREPARE)
        return SQL_NO_KEYWORD;
    /* MySQL 8 puts two counts before the text, which are 0 and 1 if the query has no attributes. */
    const size_t at = integer_at(packet, 1, 2) == 0x0100 ? 3 : 1;
    const Word text = {(const char *)packet->payload + at, input->size - HEADER_BYTES - at};
    return sql_first_keyword(text, packet->length - at, SQL_MYSQL);
}

/* Whether framing can begin with this command, in mid-connection. */
static bool is_recognisable(const MysqlPacket *packet, SqlKeyword keyword)
{
    if (packet->first == COM_STMT_EXECUTE)
        return integer_at(packet, 6, 4) == 1; /* the iteration count */
    if (packet->first == COM_STMT_BULK_EXECUTE)
        return packet->length > 7;
    return keyword != SQL_NO_KEYWORD || (COMMANDS[packet->first].name && packet->length <= 9);
}

/* These return 1 to take the packet, or else what the step returns. */
static int take_command(Mysql *mysql, const FrameInput *input, const MysqlPacket *packet)
{
    Dialogue *dialogue = &mysql->dialogue;
    if (packet->length == 0)
        return STEP_INVALID;
    const SqlKeyword keyword = command_keyword(mysql, input, packet);
    if (keyword == SQL_NEEDS_MORE)
        return STEP_NEEDS_MORE;
    if (!dialogue->knows_client && !is_recognisable(packet, keyword))
        return STEP_INVALID;
    dialogue_set_client(dialogue, input->direction);

    const char *name = COMMANDS[packet->first].name ? COMMANDS[packet->first].name : "";
    uint32_t tag = COMMANDS[packet->first].awaits;
    Message *message =
        dialogue_open(dialogue, input, tag >= AWAITS_CONTROL ? MESSAGE_CONTROL : MESSAGE_CALL);
    message->operation = sql_keyword_word(tag == AWAITS_PREPARED ? SQL_NO_KEYWORD : keyword, name);
    if (tag == AWAITS_PREPARED)
        tag |= (uint32_t)(mysql->last_prepared = keyword) << TAG_BITS;
    if (packet->first == COM_STMT_CLOSE)
        sql_statements_set(&mysql->statements, integer_at(packet, 1, 4), SQL_NO_KEYWORD);
    mysql->is_replicating =
        packet->first == COM_BINLOG_DUMP || packet->first == COM_BINLOG_DUMP_GTID;
    if (tag == AWAITS_NOTHING)
        return 1;
    message->exchange = pending_calls_add(&dialogue->pending, tag);
    return message->exchange == NO_EXCHANGE ? STEP_INVALID : 1;
}

static int take_client_packet(Parser *parser, Mysql *mysql, const FrameInput *input,
                              const MysqlPacket *packet)
{
    if (mysql->awaits_login) {
        /* No later byte could be read, so the connection is left without messages. */
        if (packet->sequence != 1 ||
            (integer_at(packet, 0, 4) & (CLIENT_SSL | CLIENT_COMPRESS | CLIENT_ZSTD)))
            return STEP_INVALID;
        parser_confirm(parser);
        mysql->awaits_login = false;
        pending_calls_add(&mysql->dialogue.pending, AWAITS_CONTROL);
    } else if (mysql->is_sending_file) {
        mysql->is_sending_file = packet->length != 0;
    } else if (packet->sequence == 0) {
        return take_command(mysql, input, packet);
    } else if (!mysql->dialogue.knows_client) {
        return STEP_INVALID;
    }
    dialogue_open(&mysql->dialogue, input, MESSAGE_CONTROL);
    return 1;
}

/* These return whether the packet ends the reply. */
static bool take_prepared(Mysql *mysql, const MysqlPacket *packet, SqlKeyword keyword)
{
    if (mysql->phase == AT_RESULT) {
        sql_statements_set(&mysql->statements, integer_at(packet, 1, 4), keyword);
        mysql->definitions_left = integer_at(packet, 5, 2) + integer_at(packet, 7, 2);
        mysql->phase = AT_DEFINITIONS;
        return mysql->definitions_left == 0;
    }
    return mysql->may_send_eof = !is_eof(packet) && --mysql->definitions_left == 0;
}

static bool take_row(Mysql *mysql, const MysqlPacket *packet)
{
    const bool ends_definitions = mysql->phase == AT_FIRST_ROW && is_eof(packet);
    mysql->phase = AT_ROWS;
    if (packet->first != PACKET_EOF || packet->length == FULL_PACKET_BYTES)
        return false;
    if (ends_definitions) /* A cursor's rows are fetched by later commands. */
        return status_flags(packet) & SERVER_CURSOR_EXISTS;
    mysql->phase = AT_RESULT;
    return !(status_flags(packet) & SERVER_MORE_RESULTS);
}

static bool take_result(Mysql *mysql, const MysqlPacket *packet)
{
    if (mysql->phase == AT_DEFINITIONS) {
        if (--mysql->definitions_left == 0)
            mysql->phase = AT_FIRST_ROW;
        return false;
    }
    if (mysql->phase != AT_RESULT)
        return take_row(mysql, packet);
    if (packet->first == PACKET_OK || packet->first == PACKET_EOF)
        return !(status_flags(packet) & SERVER_MORE_RESULTS);
    if (packet->first == PACKET_INFILE) {
        mysql->is_sending_file = true;
        return false;
    }
    /* The number of columns, and perhaps a byte that says whether their definitions follow. */
    size_t at = 0;
    mysql->definitions_left = take_integer(packet, &at);
    const bool omits_definitions = at < packet->length && integer_at(packet, at, 1) == 0;
    mysql->phase = omits_definitions ? AT_FIRST_ROW : AT_DEFINITIONS;
    return false;
}

static bool ends_reply(Mysql *mysql, const MysqlPacket *packet, uint32_t tag)
{
    switch (tag & TAG_MASK) {
    case AWAITS_RESULTS:
        return take_result(mysql, packet);
    case AWAITS_ROWS:
        return take_row(mysql, packet);
    case AWAITS_PREPARED:
        return take_prepared(mysql, packet, (SqlKeyword)(tag >> TAG_BITS));
    case AWAITS_CONTROL:
        return packet->first == PACKET_OK;
    default:
        return true;
    }
}

/* Sets `*is_last` if the server says no more in this message. */
static int take_server_packet(Parser *parser, Mysql *mysql, const FrameInput *input,
                              const MysqlPacket *packet, bool *is_last)
{
    Dialogue *dialogue = &mysql->dialogue;
    uint32_t tag;
    const uint64_t exchange = pending_calls_oldest(&dialogue->pending, &tag);
    const bool is_late_eof = mysql->may_send_eof && is_eof(packet);
    mysql->may_send_eof = false;
    if (exchange == NO_EXCHANGE || is_late_eof) {
        dialogue_open(dialogue, input, MESSAGE_CONTROL);
        return 1;
    }
    if (!dialogue->is_open[input->direction] && mysql->phase == AT_RESULT && packet->length == 0)
        return STEP_INVALID;
    if (!dialogue->is_open[input->direction] && packet->sequence == 1)
        parser_confirm(parser);
    Message *message =
        dialogue_open(dialogue, input, tag == AWAITS_CONTROL ? MESSAGE_CONTROL : MESSAGE_REPLY);
    message->exchange = exchange;
    const unsigned code = (unsigned)integer_at(packet, 1, 2);
    const bool is_error = packet->first == PACKET_ERROR;
    if (is_error ? code == PROGRESS_REPORT : !ends_reply(mysql, packet, tag)) {
        /* It is the client's turn, to send a file or to authenticate. */
        *is_last = mysql->is_sending_file || tag == AWAITS_CONTROL;
        if (mysql->is_sending_file)
            message->flags |= MESSAGE_CONTINUED;
        return 1;
    }
    if (is_error)
        g_snprintf(mysql->error_code, sizeof mysql->error_code, "%u", code);
    message->status = word_of(is_error ? mysql->error_code : "OK");
    mysql->phase = AT_RESULT;
    pending_calls_answer(&dialogue->pending);
    return 1;
}

/* It has the protocol's version, and then the server's, such as "8.0.36". */
static bool is_greeting(const MysqlPacket *packet)
{
    return packet->first == PROTOCOL_VERSION && packet->length > PEEKED_BYTES &&
           packet->length < 1024 && g_ascii_isdigit(packet->payload[1]) &&
           memchr(packet->payload + 2, '.', 2);
}

static int64_t step(Parser *parser, void *state, const FrameInput *input)
{
    Mysql *mysql = state;
    Dialogue *dialogue = &mysql->dialogue;
    const int64_t stale = dialogue_skip_stale(parser, dialogue, input);
    if (stale)
        return stale;
    const Direction direction = input->direction;
    if (mysql->is_replicating && !mysql->goes_on[direction])
        return dialogue_ignore_rest(parser, dialogue, input);
    if (input->size < HEADER_BYTES)
        return STEP_NEEDS_MORE;
    MysqlPacket packet = {input->bytes + HEADER_BYTES, little_endian(input->bytes, 3),
                          input->bytes[3], -1};
    if (!dialogue->knows_client && packet.sequence != 0)
        return STEP_INVALID;
    if (input->size < HEADER_BYTES + MIN(packet.length, PEEKED_BYTES))
        return STEP_NEEDS_MORE;
    if (packet.length)
        packet.first = packet.payload[0];

    int result = 1;
    bool is_last = true;
    if (mysql->goes_on[direction]) {
        is_last =
            direction == dialogue->client || dialogue->messages[direction].kind == MESSAGE_CONTROL;
    } else if (!dialogue->knows_client && is_greeting(&packet)) {
        dialogue_set_client(dialogue, direction_opposite(direction));
        dialogue_open(dialogue, input, MESSAGE_CONTROL);
        mysql->awaits_login = true;
    } else if (dialogue_may_be_client(parser, dialogue, direction)) {
        result = take_client_packet(parser, mysql, input, &packet);
    } else {
        result = dialogue->knows_client
                     ? take_server_packet(parser, mysql, input, &packet, &is_last)
                     : STEP_INVALID;
    }
    if (result <= 0)
        return result;
    const size_t size = HEADER_BYTES + packet.length;
    mysql->goes_on[direction] = packet.length == FULL_PACKET_BYTES;
    if (is_last && !mysql->goes_on[direction])
        dialogue_close(parser, dialogue, direction, input->position.offset + size);
    return (int64_t)size;
}

static void clear(void *state)
{
    dialogue_clear(state);
    sql_statements_clear(&((Mysql *)state)->statements);
}

const Framer MYSQL_FRAMER = {.name = "mysql",
                             .state_bytes = sizeof(Mysql),
                             .step = step,
                             .finish = dialogue_finish,
                             .clear = clear};
