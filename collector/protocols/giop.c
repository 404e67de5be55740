/* CORBA's General Inter-ORB Protocol, 1.0 to 1.3. Either end may make calls. */
#include "collector/protocols/header_cursor.h"

enum { HEADER_BYTES = 12, MAX_TAGGED_ITEMS = 64, MAX_FRAGMENTED_MESSAGES = 4096 };
enum { FLAG_LITTLE_ENDIAN = 1, FLAG_MORE_FRAGMENTS = 2 };
enum { KEY_ADDRESS, PROFILE_ADDRESS, REFERENCE_ADDRESS };

typedef enum {
    GIOP_REQUEST,
    GIOP_REPLY,
    GIOP_CANCEL_REQUEST,
    GIOP_LOCATE_REQUEST,
    GIOP_LOCATE_REPLY,
    GIOP_CLOSE_CONNECTION,
    GIOP_MESSAGE_ERROR,
    GIOP_FRAGMENT,
} GiopType;

static const char *const TYPE_NAMES[] = {
    "Request",     "Reply",           "CancelRequest", "LocateRequest",
    "LocateReply", "CloseConnection", "MessageError",  "Fragment",
};

static const char *const STATUSES[] = {
    "NO_EXCEPTION",     "USER_EXCEPTION",        "SYSTEM_EXCEPTION",
    "LOCATION_FORWARD", "LOCATION_FORWARD_PERM", "NEEDS_ADDRESSING_MODE",
};

typedef struct {
    /* The kinds of the messages that await fragments, by request id; NULL until there is one. */
    GHashTable *fragmented;
    uint32_t last_fragmented; /* A fragment of GIOP 1.1 has no id, and continues this message. */
} GiopSender;

/* CDR aligns a number to its size, counting from the start of the message. */
static inline uint32_t read_ulong(HeaderCursor *cursor)
{
    header_bytes(cursor, -cursor->at & 3);
    return header_u32(cursor);
}

static inline Word read_octets(HeaderCursor *cursor)
{
    return header_bytes(cursor, read_ulong(cursor));
}

/* Service contexts and profiles are both sequences of a tag and its octets. */
static void skip_tagged_items(HeaderCursor *cursor, uint32_t count)
{
    if (count > MAX_TAGGED_ITEMS)
        header_reject(cursor);
    for (uint32_t i = 0; i < count && cursor->outcome == HEADER_READ; i++) {
        read_ulong(cursor);
        read_octets(cursor);
    }
}

static void skip_target(HeaderCursor *cursor, uint8_t minor)
{
    switch (minor < 2 ? KEY_ADDRESS : header_u16(cursor)) {
    case KEY_ADDRESS:
        read_octets(cursor);
        break;
    case PROFILE_ADDRESS:
        skip_tagged_items(cursor, 1);
        break;
    case REFERENCE_ADDRESS:
        read_ulong(cursor);  /* the chosen profile */
        read_octets(cursor); /* the type id */
        skip_tagged_items(cursor, read_ulong(cursor));
        break;
    default:
        header_reject(cursor);
    }
}

static void read_id(HeaderCursor *cursor, Message *message)
{
    const uint32_t id = read_ulong(cursor);
    if (cursor->outcome == HEADER_READ)
        message->exchange = id;
    else
        message->flags |= MESSAGE_UNSURE;
}

static void read_request(HeaderCursor *cursor, uint8_t minor, Message *message)
{
    read_id(cursor, message);
    const Word flags = header_bytes(cursor, 4);
    message->kind = !flags.size || flags.at[0] & 1 ? MESSAGE_CALL : MESSAGE_ONE_WAY;
    if (!flags.size)
        message->flags |= MESSAGE_UNSURE;
    skip_target(cursor, minor);
    const Word name = read_octets(cursor);
    if (name.size && name.at[name.size - 1] == '\0')
        message->operation = (Word){name.at, name.size - 1};
}

static void read_reply(HeaderCursor *cursor, Message *message)
{
    message->kind = MESSAGE_REPLY;
    read_id(cursor, message);
    const uint32_t status = read_ulong(cursor);
    if (cursor->outcome == HEADER_READ && status < G_N_ELEMENTS(STATUSES))
        message->status = word_of(STATUSES[status]);
}

static void read_fragment(const GiopSender *sender, HeaderCursor *cursor, uint8_t minor,
                          Message *message)
{
    const uint32_t id = minor < 2 ? sender->last_fragmented : read_ulong(cursor);
    void *kind;
    if (cursor->outcome == HEADER_READ && sender->fragmented &&
        g_hash_table_lookup_extended(sender->fragmented, GUINT_TO_POINTER(id), NULL, &kind)) {
        message->kind = GPOINTER_TO_UINT(kind);
        message->exchange = id;
    } else {
        message->flags |= MESSAGE_CUT;
    }
}

static void read_body(const GiopSender *sender, HeaderCursor *cursor, GiopType type, uint8_t minor,
                      Message *message)
{
    if (minor < 2 && type <= GIOP_REPLY)
        skip_tagged_items(cursor, read_ulong(cursor));
    if (type == GIOP_REQUEST) {
        read_request(cursor, minor, message);
    } else if (type == GIOP_REPLY) {
        read_reply(cursor, message);
    } else if (type == GIOP_FRAGMENT) {
        read_fragment(sender, cursor, minor, message);
    } else {
        message->operation = word_of(TYPE_NAMES[type]);
        if (type == GIOP_CANCEL_REQUEST) {
            message->flags |= MESSAGE_CANCELS;
            read_id(cursor, message);
        }
    }
}

/* Notes whether fragments of this message will follow. None follow a CancelRequest. */
static void track_fragments(GiopSender *sender, Message *message, bool has_more)
{
    if (message->exchange == NO_EXCHANGE)
        return;
    void *id = GUINT_TO_POINTER((uint32_t)message->exchange);
    if (!has_more) {
        if (sender->fragmented)
            g_hash_table_remove(sender->fragmented, id);
        return;
    }
    if (!sender->fragmented)
        sender->fragmented = g_hash_table_new(NULL, NULL);
    if (g_hash_table_size(sender->fragmented) == MAX_FRAGMENTED_MESSAGES &&
        !g_hash_table_contains(sender->fragmented, id)) {
        message->flags |= MESSAGE_CUT;
        return;
    }
    g_hash_table_insert(sender->fragmented, id, GUINT_TO_POINTER(message->kind));
    sender->last_fragmented = (uint32_t)message->exchange;
    message->flags |= MESSAGE_CONTINUED;
}

static int64_t step(Parser *parser, void *state, const FrameInput *input)
{
    const bool is_compressed = input->bytes[0] == 'Z';
    if (!input_may_begin_with(input, is_compressed ? "ZIOP\1" : "GIOP\1", 5))
        return STEP_INVALID;
    if (input->size < HEADER_BYTES)
        return STEP_NEEDS_MORE;
    const uint8_t minor = input->bytes[5], flags = input->bytes[6], type = input->bytes[7];
    if (minor > 3 || type > GIOP_FRAGMENT)
        return STEP_INVALID;
    HeaderCursor cursor = header_cursor(input);
    cursor.little_endian = flags & FLAG_LITTLE_ENDIAN;
    header_bytes(&cursor, 8);
    const uint64_t size = HEADER_BYTES + (uint64_t)header_u32(&cursor);
    header_limit(&cursor, is_compressed ? HEADER_BYTES : size);

    GiopSender *sender = (GiopSender *)state + input->direction;
    Message message = message_at(input, size);
    read_body(sender, &cursor, type, minor, &message);
    if (cursor.outcome == HEADER_INCOMPLETE)
        return STEP_NEEDS_MORE;
    track_fragments(sender, &message, minor > 0 && flags & FLAG_MORE_FRAGMENTS);
    parser_confirm(parser);
    parser_emit(parser, &message);
    return (int64_t)size;
}

static void clear(void *state)
{
    GiopSender *senders = state;
    for (Direction direction = 0; direction < DIRECTIONS; direction++)
        g_clear_pointer(&senders[direction].fragmented, g_hash_table_unref);
}

static size_t find_start(const void *state G_GNUC_UNUSED, const FrameInput *input)
{
    return input_find(input, "GIOP");
}

const Framer GIOP_FRAMER = {.name = "giop",
                            .state_bytes = sizeof(GiopSender[DIRECTIONS]),
                            .step = step,
                            .clear = clear,
                            .find_start = find_start};
