/* ZeroC's Ice protocol, 1.0. Either end may make calls. */
#include "collector/protocols/header_cursor.h"

enum { HEADER_BYTES = 14, EMPTY_ENCAPSULATION_BYTES = 6, MAX_COMPRESSIBLE_CALLS = 1024 };
enum { ICE_REQUEST, ICE_BATCH, ICE_REPLY, ICE_VALIDATE_CONNECTION, ICE_CLOSE_CONNECTION };
enum { UNCOMPRESSED, ACCEPTS_COMPRESSION, COMPRESSED };

/* Compression hides a call's id, so it gets a number above all ids. */
#define FIRST_HIDDEN_ID ((uint64_t)1 << 32)

static const char *const STATUSES[] = {
    "Ok",
    "UserException",
    "ObjectNotExist",
    "FacetNotExist",
    "OperationNotExist",
    "UnknownLocalException",
    "UnknownUserException",
    "UnknownException",
};

/* A batch is read in pieces, since only the end of one request tells where the next begins. */
typedef struct {
    uint64_t end;
    uint32_t requests_left;
    bool has_operation;       /* of the current request, which its context and parameters follow */
    uint64_t context_strings; /* that are left */
    StreamPosition start;
    bool has_start;
    size_t operation_size;
    char operation[MAX_WORD_BYTES];
} IceBatch;

typedef struct {
    IceBatch batch;
    /* Unanswered calls, oldest first; NULL until one allows compression. */
    GArray *compressible;
    uint64_t hidden_ids;
} IceSender;

static inline uint32_t read_size(HeaderCursor *cursor)
{
    const uint8_t size = header_u8(cursor);
    return size < 255 ? size : header_u32(cursor);
}

static inline Word read_string(HeaderCursor *cursor)
{
    return header_bytes(cursor, read_size(cursor));
}

static Word read_operation(HeaderCursor *cursor)
{
    read_string(cursor); /* the identity's name */
    read_string(cursor); /* and its category */
    const uint32_t facets = read_size(cursor);
    if (facets > 1)
        header_reject(cursor);
    if (facets == 1)
        read_string(cursor);
    return read_string(cursor);
}

static void add_compressible_call(IceSender *caller, uint64_t exchange)
{
    if (!caller->compressible)
        caller->compressible = g_array_new(false, false, sizeof exchange);
    if (caller->compressible->len == MAX_COMPRESSIBLE_CALLS)
        g_array_remove_index(caller->compressible, 0);
    g_array_append_val(caller->compressible, exchange);
}

/* Where compression hid the id of the call or of the reply, takes the oldest call that may fit. */
static void match_compressible_call(GArray *calls, bool saw_start, Message *reply)
{
    const uint64_t *exchanges = (const uint64_t *)calls->data;
    guint found = 0;
    if (reply->exchange != NO_EXCHANGE) {
        while (found < calls->len && exchanges[found] != reply->exchange)
            found++;
        if (found < calls->len) {
            g_array_remove_index(calls, found);
            return;
        }
        for (found = 0; found < calls->len && exchanges[found] < FIRST_HIDDEN_ID;)
            found++;
    }
    if (found == calls->len)
        return;
    reply->exchange = exchanges[found];
    reply->flags = calls->len == 1 && saw_start ? 0 : MESSAGE_UNSURE;
    g_array_remove_index(calls, found);
}

static void read_request(IceSender *sender, HeaderCursor *cursor, uint8_t compression,
                         Message *message)
{
    message->kind = MESSAGE_CALL;
    if (compression == COMPRESSED) {
        message->exchange = FIRST_HIDDEN_ID + sender->hidden_ids++;
        message->flags = MESSAGE_UNSURE; /* It may be one-way. */
    } else {
        const uint32_t id = header_u32(cursor);
        message->operation = read_operation(cursor);
        if (id == 0)
            message->kind = MESSAGE_ONE_WAY;
        else
            message->exchange = id;
    }
    if (message->kind == MESSAGE_CALL && cursor->outcome != HEADER_INCOMPLETE &&
        (compression != UNCOMPRESSED || sender->compressible))
        add_compressible_call(sender, message->exchange);
}

static void read_reply(HeaderCursor *cursor, uint8_t compression, Message *message)
{
    message->kind = MESSAGE_REPLY;
    if (compression == COMPRESSED) {
        message->flags = MESSAGE_UNSURE;
        return;
    }
    message->exchange = header_u32(cursor);
    const uint8_t status = header_u8(cursor);
    if (status < G_N_ELEMENTS(STATUSES))
        message->status = word_of(STATUSES[status]);
}

static void emit_batched(Parser *parser, IceBatch *batch, Direction direction, uint64_t end,
                         uint32_t flags)
{
    parser_emit(parser, &(Message){.direction = direction,
                                   .start = batch->start,
                                   .end = end,
                                   .kind = MESSAGE_ONE_WAY,
                                   .flags = flags,
                                   .exchange = NO_EXCHANGE,
                                   .operation = {batch->operation, batch->operation_size}});
    batch->has_start = batch->has_operation = false;
    batch->operation_size = 0;
    batch->requests_left--;
}

static int64_t step_in_batch(Parser *parser, IceBatch *batch, const FrameInput *input)
{
    const uint64_t left = batch->end - input->position.offset;
    HeaderCursor cursor = header_cursor(input);
    cursor.little_endian = true;
    header_limit(&cursor, left);
    if (!batch->has_start)
        batch->start = input->position;
    batch->has_start = true;

    if (!batch->has_operation) {
        const Word operation = read_operation(&cursor);
        header_u8(&cursor); /* the mode */
        batch->context_strings = 2 * (uint64_t)read_size(&cursor);
        if (cursor.outcome != HEADER_READ)
            return header_failure(&cursor);
        batch->operation_size = operation.size <= MAX_WORD_BYTES ? operation.size : 0;
        memcpy(batch->operation, operation.at, batch->operation_size);
        batch->has_operation = true;
        return (int64_t)cursor.at;
    }
    uint64_t size = batch->context_strings ? read_size(&cursor) : header_u32(&cursor);
    if (cursor.outcome != HEADER_READ)
        return header_failure(&cursor);
    if (batch->context_strings) {
        batch->context_strings--;
        size += cursor.at;
        return size < left ? (int64_t)size : STEP_INVALID;
    }
    if (size < EMPTY_ENCAPSULATION_BYTES ||
        (batch->requests_left > 1 ? size >= left : size != left))
        return STEP_INVALID;
    emit_batched(parser, batch, input->direction, input->position.offset + size, 0);
    return (int64_t)size;
}

static bool is_plausible(uint8_t type, uint8_t compression, uint32_t size)
{
    if (type > ICE_CLOSE_CONNECTION || compression > COMPRESSED || size > INT32_MAX)
        return false;
    return type >= ICE_VALIDATE_CONNECTION ? size == HEADER_BYTES
                                           : size >= HEADER_BYTES + 4 + (type != ICE_BATCH);
}

static int64_t step(Parser *parser, void *state, const FrameInput *input)
{
    IceSender *senders = state, *sender = &senders[input->direction];
    if (sender->batch.requests_left)
        return step_in_batch(parser, &sender->batch, input);
    if (!input_may_begin_with(input, "IceP\1\0\1", 7))
        return STEP_INVALID;
    if (input->size < HEADER_BYTES)
        return STEP_NEEDS_MORE;
    HeaderCursor cursor = header_cursor(input);
    cursor.little_endian = true;
    header_bytes(&cursor, 8);
    const uint8_t type = header_u8(&cursor), compression = header_u8(&cursor);
    const uint32_t size = header_u32(&cursor);
    if (!is_plausible(type, compression, size))
        return STEP_INVALID;
    header_limit(&cursor, size);
    parser_confirm(parser);

    Message message = message_at(input, size);
    if (type == ICE_REQUEST) {
        read_request(sender, &cursor, compression, &message);
    } else if (type == ICE_REPLY) {
        read_reply(&cursor, compression, &message);
    } else if (type != ICE_BATCH) {
        message.operation =
            word_of(type == ICE_CLOSE_CONNECTION ? "CloseConnection" : "ValidateConnection");
    } else if (compression == COMPRESSED) {
        message.kind = MESSAGE_ONE_WAY;
        message.flags = MESSAGE_UNSURE; /* It may be several. */
    } else {
        const uint32_t count = header_u32(&cursor);
        if (count) {
            sender->batch = (IceBatch){.end = message.end,
                                       .requests_left = count,
                                       .start = message.start,
                                       .has_start = true};
            return (int64_t)cursor.at;
        }
    }
    if (cursor.outcome == HEADER_INCOMPLETE)
        return STEP_NEEDS_MORE;
    GArray *calls = senders[direction_opposite(input->direction)].compressible;
    if (type == ICE_REPLY && calls)
        match_compressible_call(calls, parser_saw_start(parser), &message);
    parser_emit(parser, &message);
    return size;
}

static void finish(Parser *parser, void *state, Direction direction, uint64_t end)
{
    IceBatch *batch = &((IceSender *)state)[direction].batch;
    if (batch->requests_left && batch->has_start)
        emit_batched(parser, batch, direction, end, MESSAGE_CUT);
}

static void clear(void *state)
{
    IceSender *senders = state;
    for (Direction direction = 0; direction < DIRECTIONS; direction++)
        g_clear_pointer(&senders[direction].compressible, g_array_unref);
}

static size_t find_start(const void *state G_GNUC_UNUSED, const FrameInput *input)
{
    return input_find(input, "IceP");
}

const Framer ICE_FRAMER = {.name = "ice",
                           .state_bytes = sizeof(IceSender[DIRECTIONS]),
                           .step = step,
                           .finish = finish,
                           .clear = clear,
                           .find_start = find_start};
