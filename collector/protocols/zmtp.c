/* ZeroMQ's ZMTP 3.0 and 3.1, with the NULL or PLAIN mechanism. Frames do not say whether they ask
 * or answer: only the socket types in the handshake do, and only for some patterns. */
#include "collector/protocols/header_cursor.h"
#include "collector/protocols/keyed_calls.h"
#include "collector/protocols/pending_calls.h"

enum { GREETING_BYTES = 64, SIGNATURE_END = 9, MAJOR_VERSION = 10, MECHANISM = 12 };
enum { FLAG_MORE = 1, FLAG_LONG = 2, FLAG_COMMAND = 4 };
enum {
    DIGESTED_FRAME_BYTES = 128,
    /* In mid-connection, this many messages with several frames or a long one identify ZMTP. A lone
     * short frame does not, since it looks like any message after a 16-bit length. */
    DISTINCTIVE_MESSAGES = 4,
};

typedef enum {
    SENDS_ANYTHING,
    SENDS_CALLS,
    SENDS_REPLIES,
    SENDS_MOSTLY_CALLS,
    SENDS_MOSTLY_REPLIES,
    SENDS_ONE_WAY,
    SENDS_PUBLICATIONS,
    SENDS_SUBSCRIPTIONS,
} ZmtpRole;

typedef struct {
    const char *name;
    ZmtpRole role;
} ZmtpSocketType;

/* The first stands for a type that is not known. */
static const ZmtpSocketType SOCKET_TYPES[] = {
    {"", SENDS_ANYTHING},           {"REQ", SENDS_CALLS},
    {"REP", SENDS_REPLIES},         {"DEALER", SENDS_MOSTLY_CALLS},
    {"CLIENT", SENDS_MOSTLY_CALLS}, {"ROUTER", SENDS_MOSTLY_REPLIES},
    {"PUSH", SENDS_ONE_WAY},        {"SERVER", SENDS_MOSTLY_REPLIES},
    {"SCATTER", SENDS_ONE_WAY},     {"PUB", SENDS_PUBLICATIONS},
    {"XPUB", SENDS_PUBLICATIONS},   {"RADIO", SENDS_PUBLICATIONS},
    {"SUB", SENDS_SUBSCRIPTIONS},   {"XSUB", SENDS_SUBSCRIPTIONS},
    {"PAIR", SENDS_ANYTHING},       {"PEER", SENDS_ANYTHING},
    {"CHANNEL", SENDS_ANYTHING},
};

static const char *const COMMANDS[] = {"PING",  "PONG",    "SUBSCRIBE", "CANCEL", "READY", "ERROR",
                                       "HELLO", "WELCOME", "INITIATE",  "JOIN",   "LEAVE"};

/* The frames so far of one message. */
typedef struct {
    StreamPosition start;
    uint64_t frames;
    uint64_t digest;
    uint64_t envelope; /* the digest of the addresses before its first empty frame, or 0 */
    bool has_delimiter, is_subscription;
} ZmtpMessage;

typedef struct {
    bool has_greeted;
    uint8_t socket_type; /* its place in SOCKET_TYPES */
    uint32_t distinctive_messages;
    uint64_t messages;
    bool is_unlike_req_rep; /* it has sent out of turn, or without REQ's envelope */
    ZmtpMessage message;
    KeyedCalls addressed; /* its calls that have addresses in their envelopes */
    PendingCalls counted; /* and the others */
} ZmtpSender;

static int64_t read_greeting(Parser *parser, ZmtpSender *sender, const FrameInput *input)
{
    const uint8_t *bytes = input->bytes;
    if (bytes[0] != 0xff || (input->size > SIGNATURE_END && bytes[SIGNATURE_END] != 0x7f) ||
        (input->size > MAJOR_VERSION && bytes[MAJOR_VERSION] != 3))
        return STEP_INVALID;
    if (input->size < GREETING_BYTES)
        return STEP_NEEDS_MORE;
    /* The other mechanisms encrypt the socket types and the frames' flags. */
    if (memcmp(bytes + MECHANISM, "NULL", 5) != 0 && memcmp(bytes + MECHANISM, "PLAIN", 6) != 0)
        return STEP_INVALID;
    sender->has_greeted = true;
    Message message = message_at(input, GREETING_BYTES);
    message.operation = word_of("greeting");
    parser_confirm(parser);
    parser_emit(parser, &message);
    return GREETING_BYTES;
}

static uint8_t read_socket_type(HeaderCursor *cursor)
{
    static const char property[] = "Socket-Type";
    while (cursor->outcome == HEADER_READ) {
        const Word name = header_bytes(cursor, header_u8(cursor));
        const Word value = header_bytes(cursor, header_u32(cursor));
        if (name.size != strlen(property) || g_ascii_strncasecmp(name.at, property, name.size) != 0)
            continue;
        for (size_t i = 0; i < G_N_ELEMENTS(SOCKET_TYPES); i++)
            if (word_is(value, SOCKET_TYPES[i].name))
                return (uint8_t)i;
        break;
    }
    return 0;
}

static int64_t read_command(Parser *parser, ZmtpSender *sender, const FrameInput *input,
                            HeaderCursor *cursor, uint64_t size)
{
    const Word name = header_bytes(cursor, header_u8(cursor));
    if (cursor->outcome != HEADER_READ)
        return header_failure(cursor);
    Message message = message_at(input, size);
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS) && !message.operation.size; i++)
        if (word_is(name, COMMANDS[i]))
            message.operation = name;
    if (!message.operation.size && !sender->has_greeted)
        return STEP_INVALID;
    if (word_is(name, "READY") || word_is(name, "INITIATE")) {
        if (input->size < cursor->limit)
            return STEP_NEEDS_MORE;
        sender->socket_type = read_socket_type(cursor);
    }
    parser_confirm(parser);
    /* A heartbeat may come between the frames of a message, and then counts among its bytes. */
    if (sender->message.frames == 0)
        parser_emit(parser, &message);
    return (int64_t)size;
}

/* What one end's messages are, given both socket types. */
static ZmtpRole role_of(const Parser *parser, const ZmtpSender *senders, Direction direction)
{
    const uint8_t own_type = senders[direction].socket_type;
    const ZmtpRole own = SOCKET_TYPES[own_type].role;
    const ZmtpRole peer = SOCKET_TYPES[senders[direction_opposite(direction)].socket_type].role;
    if (peer == SENDS_CALLS)
        return SENDS_REPLIES;
    if (peer == SENDS_REPLIES)
        return SENDS_CALLS;
    if (own_type == 0 && parser_side(parser) != SIDE_UNKNOWN) {
        const bool connected =
            (parser_side(parser) == SIDE_CONNECTED) == (direction == DIRECTION_SENT);
        return connected ? SENDS_MOSTLY_CALLS : SENDS_MOSTLY_REPLIES;
    }
    return own == peer ? SENDS_ANYTHING : own;
}

/* Without the handshake, REQ and REP show by their envelope, which is one empty frame, and by
 * strict turns. The two ends look alike, so the caller must be both the one that connected and the
 * first to send. Returns the role of a message that has ended. */
static ZmtpRole follow_turns(ZmtpSender *sender, const ZmtpSender *peer, ZmtpRole role)
{
    const bool calls = role == SENDS_MOSTLY_CALLS;
    sender->is_unlike_req_rep |= sender->has_greeted || (!calls && role != SENDS_MOSTLY_REPLIES) ||
                                 !sender->message.has_delimiter || sender->message.envelope ||
                                 sender->messages + !calls != peer->messages;
    sender->messages++;
    if (sender->is_unlike_req_rep || peer->is_unlike_req_rep)
        return role;
    return calls ? SENDS_CALLS : SENDS_REPLIES;
}

/* Each of these numbers the message, and returns whether it could be mistaken for another. */
static bool add_call(ZmtpSender *caller, uint64_t envelope, Message *message)
{
    message->kind = MESSAGE_CALL;
    if (envelope) {
        message->exchange = keyed_calls_add(&caller->addressed, envelope);
        return keyed_call_overlaps(message->exchange);
    }
    message->exchange = pending_calls_add(&caller->counted, 0);
    return message->exchange > caller->counted.replies;
}

static bool answer_call(ZmtpSender *caller, uint64_t envelope, Message *message)
{
    if (envelope) {
        message->exchange = keyed_calls_answer(&caller->addressed, envelope);
        return keyed_call_overlaps(message->exchange);
    }
    message->exchange = pending_calls_oldest(&caller->counted, NULL);
    pending_calls_answer(&caller->counted);
    return caller->counted.calls > caller->counted.replies;
}

static void pair_by_envelope(ZmtpSender *senders, ZmtpRole role, Message *message)
{
    ZmtpSender *sender = &senders[message->direction];
    ZmtpSender *peer = &senders[direction_opposite(message->direction)];
    const uint64_t envelope = sender->message.envelope;
    bool overlaps =
        role != SENDS_CALLS && role != SENDS_MOSTLY_CALLS && answer_call(peer, envelope, message);
    /* In mid-connection, an envelope marks the reply to a call that came before framing began. */
    const bool answers_unseen_call =
        role == SENDS_MOSTLY_REPLIES && !sender->has_greeted && sender->message.has_delimiter;
    if (message->exchange != NO_EXCHANGE || role == SENDS_REPLIES || answers_unseen_call)
        message->kind = MESSAGE_REPLY;
    else if (role != SENDS_MOSTLY_REPLIES)
        overlaps = add_call(sender, envelope, message);
    if (!envelope && message->kind != MESSAGE_ONE_WAY)
        message->flags |= MESSAGE_IN_ORDER;
    /* Only REP is bound to answer every call, and in order. */
    const bool has_rep = SOCKET_TYPES[sender->socket_type].role == SENDS_REPLIES ||
                         SOCKET_TYPES[peer->socket_type].role == SENDS_REPLIES;
    if ((role != SENDS_CALLS && role != SENDS_REPLIES) || (overlaps && !has_rep))
        message->flags |= MESSAGE_UNSURE;
}

static void end_message(Parser *parser, ZmtpSender *senders, Direction direction, uint64_t end,
                        uint32_t flags)
{
    ZmtpSender *sender = &senders[direction];
    const ZmtpRole role = follow_turns(sender, &senders[direction_opposite(direction)],
                                       role_of(parser, senders, direction));
    Message message = {.direction = direction,
                       .start = sender->message.start,
                       .end = end,
                       .kind = MESSAGE_ONE_WAY,
                       .flags = flags,
                       .exchange = NO_EXCHANGE};
    if (role == SENDS_PUBLICATIONS)
        message.digest = sender->message.digest;
    else if (role == SENDS_SUBSCRIPTIONS && sender->message.is_subscription)
        message.kind = MESSAGE_CONTROL;
    else if (role != SENDS_SUBSCRIPTIONS && role != SENDS_ONE_WAY)
        pair_by_envelope(senders, role, &message);
    /* A whole round trip of REQ and REP is as sure a sign as any. */
    if (role == SENDS_REPLIES)
        parser_confirm(parser);
    if (message.kind != MESSAGE_REPLY)
        message.operation = word_of(SOCKET_TYPES[sender->socket_type].name);
    parser_emit(parser, &message);
    sender->message = (ZmtpMessage){0};
}

/* Returns false if the bytes that it needs have yet to arrive. */
static bool add_frame(ZmtpSender *sender, const FrameInput *input, HeaderCursor *cursor,
                      uint64_t body_size, bool has_more)
{
    ZmtpMessage *message = &sender->message;
    const ZmtpRole role = SOCKET_TYPES[sender->socket_type].role;
    const bool may_be_envelope = has_more && !message->has_delimiter && role != SENDS_ONE_WAY;
    if (role == SENDS_PUBLICATIONS || role == SENDS_SUBSCRIPTIONS || may_be_envelope) {
        const Word body = header_bytes(cursor, MIN(body_size, DIGESTED_FRAME_BYTES));
        if (cursor->outcome != HEADER_READ)
            return false;
        if (may_be_envelope && body_size == 0) {
            message->has_delimiter = true;
            message->envelope = message->digest;
        }
        message->digest = digest_bytes(message->digest, &(uint32_t){(uint32_t)body_size}, 4);
        message->digest = digest_bytes(message->digest, body.at, body.size);
        /* ZMTP 3.0 has no command for a subscription. */
        if (message->frames == 0)
            message->is_subscription = body.size && (uint8_t)body.at[0] <= 1;
    }
    if (message->frames++ == 0)
        message->start = input->position;
    return true;
}

static int64_t step(Parser *parser, void *state, const FrameInput *input)
{
    ZmtpSender *senders = state, *sender = &senders[input->direction];
    if (!sender->has_greeted && sender->message.frames == 0 &&
        (parser_saw_start(parser) || input->bytes[0] == 0xff))
        return read_greeting(parser, sender, input);
    HeaderCursor cursor = header_cursor(input);
    const uint8_t flags = header_u8(&cursor);
    if (flags > (FLAG_COMMAND | FLAG_LONG) || flags == (FLAG_COMMAND | FLAG_MORE))
        return STEP_INVALID;
    uint64_t body_size = flags & FLAG_LONG ? header_u32(&cursor) : header_u8(&cursor);
    if (flags & FLAG_LONG)
        body_size = body_size << 32 | header_u32(&cursor);
    if (cursor.outcome != HEADER_READ)
        return header_failure(&cursor);
    if (body_size > (sender->has_greeted ? (uint64_t)1 << 48 : INT32_MAX))
        return STEP_INVALID;
    const uint64_t size = cursor.at + body_size;
    header_limit(&cursor, size);
    if (flags & FLAG_COMMAND)
        return read_command(parser, sender, input, &cursor, size);

    /* Other protocols' zeros would pass for empty messages, or for long frames that are short. */
    const bool is_empty = flags == 0 && body_size == 0 && sender->message.frames == 0;
    if (!sender->has_greeted && sender->distinctive_messages < DISTINCTIVE_MESSAGES &&
        (is_empty || (flags & FLAG_LONG && body_size <= UINT8_MAX)))
        return STEP_INVALID;
    if (!add_frame(sender, input, &cursor, body_size, flags & FLAG_MORE))
        return STEP_NEEDS_MORE;
    if (flags & FLAG_MORE)
        return (int64_t)size;
    if (sender->distinctive_messages < DISTINCTIVE_MESSAGES && body_size > 0 &&
        (sender->message.frames > 1 || flags & FLAG_LONG) &&
        ++sender->distinctive_messages == DISTINCTIVE_MESSAGES)
        parser_confirm(parser);
    end_message(parser, senders, input->direction, input->position.offset + size, 0);
    return (int64_t)size;
}

static void finish(Parser *parser, void *state, Direction direction, uint64_t end)
{
    ZmtpSender *senders = state;
    if (senders[direction].message.frames)
        end_message(parser, senders, direction, end, MESSAGE_CUT);
}

static void clear(void *state)
{
    ZmtpSender *senders = state;
    for (Direction direction = 0; direction < DIRECTIONS; direction++) {
        keyed_calls_clear(&senders[direction].addressed);
        pending_calls_clear(&senders[direction].counted);
    }
}

const Framer ZMTP_FRAMER = {.name = "zmtp",
                            .state_bytes = sizeof(ZmtpSender[DIRECTIONS]),
                            .step = step,
                            .finish = finish,
                            .clear = clear};
