/* Apache Thrift's binary protocol, strict or old, and its compact protocol, framed or not. */
#include "collector/protocols/keyed_calls.h"
#include "collector/protocols/pending_calls.h"
#include "collector/protocols/thrift_struct.h"

enum { THRIFT_CALL = 1, THRIFT_REPLY, THRIFT_EXCEPTION, THRIFT_ONEWAY };
enum { STRICT_FIRST_BYTE = 0x80, COMPACT_FIRST_BYTE = 0x82, VERSION = 1 };
/* In mid-connection, one message could be the body of an HTTP request. */
enum { IDENTIFYING_MESSAGES = 2 };

typedef struct {
    uint64_t frame_size; /* with its length; 0 if it is not framed */
    bool is_compact, is_old;
    uint8_t type;
    Word name;
    uint32_t sequence_id;
    bool first_field_has_id;
    size_t size; /* up to the struct of arguments or results */
} ThriftHeader;

typedef struct {
    uint64_t messages;
    bool is_old; /* the latest of them */
    KeyedCalls calls;
    /* In mid-connection, the calls with sequence id 0. Replies to earlier ones may still be due,
     * which only a plain count lets graphsh correct. */
    PendingCalls counted;
    /* An unframed message whose end is being sought. */
    ThriftWalk walk;
    Message message;
    char operation[MAX_WORD_BYTES];
} ThriftSender;

/* Rejects what is no name as soon as that shows, so that no other protocol's bytes are held. */
static Word read_name(HeaderCursor *cursor, uint64_t size)
{
    if (size > MAX_WORD_BYTES)
        header_reject(cursor);
    const size_t end = MIN(cursor->available, cursor->at + size);
    for (size_t i = cursor->at; i < end && cursor->outcome == HEADER_READ; i++)
        if (cursor->bytes[i] < ' ' || cursor->bytes[i] > '~')
            header_reject(cursor);
    return header_bytes(cursor, size);
}

/* A frame and a message of the old protocol both begin with a length. In the latter a name follows
 * it, and no message begins as a name does. */
static void read_frame_size(HeaderCursor *cursor, ThriftHeader *header)
{
    if (cursor->bytes[0] >= STRICT_FIRST_BYTE)
        return;
    const uint32_t size = header_u32(cursor);
    const uint8_t next = header_u8(cursor);
    if (cursor->outcome != HEADER_READ)
        return;
    const bool is_framed = next == 0 || next == STRICT_FIRST_BYTE || next == COMPACT_FIRST_BYTE;
    cursor->at = is_framed ? sizeof size : 0;
    if (is_framed) {
        header->frame_size = sizeof size + (uint64_t)size;
        header_limit(cursor, header->frame_size);
    }
}

static ThriftHeader read_header(HeaderCursor *cursor)
{
    ThriftHeader header = {.name = word_of("")};
    read_frame_size(cursor, &header);
    const uint8_t first = header_u8(cursor), second = header_u8(cursor);
    if (first == COMPACT_FIRST_BYTE && (second & 31) == VERSION) {
        header.is_compact = true;
        header.type = second >> 5;
        header.sequence_id = (uint32_t)header_varint(cursor, 5);
        header.name = read_name(cursor, header_varint(cursor, 5));
    } else if (first == STRICT_FIRST_BYTE && second == VERSION) {
        header.type = (uint8_t)header_u16(cursor);
        header.name = read_name(cursor, header_u32(cursor));
        header.sequence_id = header_u32(cursor);
    } else if (first == 0 && second == 0) {
        header.is_old = true;
        header.name = read_name(cursor, header_u16(cursor));
        header.type = header_u8(cursor);
        header.sequence_id = header_u32(cursor);
    }
    /* A server that could not read a call has no name to put in its exception. */
    if (header.type < THRIFT_CALL || header.type > THRIFT_ONEWAY ||
        (header.name.size == 0 && (header.type != THRIFT_EXCEPTION || header.is_old)))
        header_reject(cursor);
    header.size = cursor->at;
    header.first_field_has_id = thrift_first_field_has_id(cursor, header.is_compact);
    return header;
}

/* Many clients give every call the sequence id 0, and old ones send a oneway method as a call, so
 * the method is part of the key. A reply need not repeat the "Service:" of a multiplexed call. */
static uint64_t key_of(const ThriftHeader *header)
{
    const char *colon = memrchr(header->name.at, ':', header->name.size);
    const size_t skipped = colon ? (size_t)(colon + 1 - header->name.at) : 0;
    return digest_bytes(0, header->name.at + skipped, header->name.size - skipped) +
           header->sequence_id;
}

static void pair_by_count(PendingCalls *calls, uint32_t key, Message *message)
{
    message->flags |= MESSAGE_IN_ORDER;
    if (message->kind == MESSAGE_CALL) {
        message->exchange = pending_calls_add(calls, key);
        return;
    }
    uint32_t expected;
    message->exchange = pending_calls_oldest(calls, &expected);
    pending_calls_answer(calls);
    if (message->exchange != NO_EXCHANGE && key != expected)
        message->flags |= MESSAGE_UNSURE;
}

static void pair(ThriftSender *caller, const ThriftHeader *header, bool saw_start, Message *message)
{
    const uint64_t key = key_of(header);
    if (!saw_start && header->sequence_id == 0) {
        pair_by_count(&caller->counted, (uint32_t)key, message);
        return;
    }
    message->exchange = message->kind == MESSAGE_CALL ? keyed_calls_add(&caller->calls, key)
                                                      : keyed_calls_answer(&caller->calls, key);
    if (!saw_start && keyed_call_overlaps(message->exchange))
        message->flags |= MESSAGE_UNSURE;
}

static void describe(const Parser *parser, ThriftSender *senders, const ThriftHeader *header,
                     Message *message)
{
    Direction caller = message->direction;
    if (header->type == THRIFT_CALL || header->type == THRIFT_ONEWAY) {
        message->kind = header->type == THRIFT_CALL ? MESSAGE_CALL : MESSAGE_ONE_WAY;
        message->operation = header->name;
    } else {
        caller = direction_opposite(caller);
        message->kind = MESSAGE_REPLY;
        /* A result is field 0, and each exception that the method declares has another. */
        message->status = header->type == THRIFT_EXCEPTION ? word_of("application_exception")
                          : header->first_field_has_id     ? word_of("declared_exception")
                                                           : word_of("success");
    }
    if (message->kind != MESSAGE_ONE_WAY)
        pair(&senders[caller], header, parser_saw_start(parser), message);
}

static void emit(Parser *parser, ThriftSender *sender, const Message *message)
{
    /* The old protocol has no magic number, so what looks like its method could be another
     * protocol's key, unless a reply repeats it. */
    const bool identifies =
        !sender->is_old || (message->kind == MESSAGE_REPLY && message->exchange != NO_EXCHANGE &&
                            !(message->flags & MESSAGE_UNSURE));
    if (identifies && (++sender->messages >= IDENTIFYING_MESSAGES || parser_saw_start(parser)))
        parser_confirm(parser);
    parser_emit(parser, message);
}

static int64_t step(Parser *parser, void *state, const FrameInput *input)
{
    ThriftSender *senders = state, *sender = &senders[input->direction];
    if (sender->walk.depth > 0) {
        const int64_t consumed = thrift_walk_step(&sender->walk, input);
        if (sender->walk.depth == 0) {
            sender->message.end = input->position.offset + (uint64_t)consumed;
            emit(parser, sender, &sender->message);
        }
        return consumed;
    }
    HeaderCursor cursor = header_cursor(input);
    const ThriftHeader header = read_header(&cursor);
    if (cursor.outcome != HEADER_READ)
        return header_failure(&cursor);
    sender->is_old = header.is_old;
    Message message = message_at(input, header.frame_size);
    describe(parser, senders, &header, &message);
    if (header.frame_size) {
        emit(parser, sender, &message);
        return (int64_t)header.frame_size;
    }
    sender->message = message;
    sender->message.operation.at = memcpy(sender->operation, header.name.at, header.name.size);
    thrift_walk_begin(&sender->walk, header.is_compact);
    return (int64_t)header.size;
}

static void finish(Parser *parser, void *state, Direction direction, uint64_t end)
{
    ThriftSender *sender = (ThriftSender *)state + direction;
    if (sender->walk.depth == 0)
        return;
    sender->walk.depth = 0;
    sender->message.end = end;
    sender->message.flags |= MESSAGE_CUT;
    parser_emit(parser, &sender->message);
}

static void clear(void *state)
{
    ThriftSender *senders = state;
    for (Direction direction = 0; direction < DIRECTIONS; direction++) {
        keyed_calls_clear(&senders[direction].calls);
        pending_calls_clear(&senders[direction].counted);
    }
}

const Framer THRIFT_FRAMER = {.name = "thrift",
                              .state_bytes = sizeof(ThriftSender[DIRECTIONS]),
                              .step = step,
                              .finish = finish,
                              .clear = clear};
