/* MQTT 3.1, 3.1.1 and 5. A PUBLISH is a one-way message, and every other packet is control. */
#include "collector/protocols/header_cursor.h"

enum { MQTT_CONNECT = 1, MQTT_PUBLISH = 3, TOPIC_ALIAS = 0x23, MAX_VARINT_BYTES = 4 };
enum {
    DIGESTED_PAYLOAD_BYTES = 128,
    MAX_TOPIC_ALIASES = 4096,
    /* In mid-connection, this many packets in a row identify MQTT, once there has been a PUBLISH.
     */
    IDENTIFYING_PACKETS = 3,
    /* Until then, a longer topic is taken for some other bytes. */
    MAX_IDENTIFYING_TOPIC_BYTES = 1024,
};

typedef struct {
    const char *name;
    uint8_t flags;
    uint8_t least, usual; /* sizes after the fixed header; `usual` is the most without properties */
} MqttPacketType;

static const MqttPacketType PACKET_TYPES[16] = {
    [1] = {"CONNECT", 0, 12, 0},     [2] = {"CONNACK", 0, 2, 3},     [3] = {"PUBLISH", 0, 2, 0},
    [4] = {"PUBACK", 0, 2, 4},       [5] = {"PUBREC", 0, 2, 4},      [6] = {"PUBREL", 2, 2, 4},
    [7] = {"PUBCOMP", 0, 2, 4},      [8] = {"SUBSCRIBE", 2, 5, 0},   [9] = {"SUBACK", 0, 3, 4},
    [10] = {"UNSUBSCRIBE", 2, 4, 0}, [11] = {"UNSUBACK", 0, 2, 4},   [12] = {"PINGREQ", 0, 0, 0},
    [13] = {"PINGRESP", 0, 0, 0},    [14] = {"DISCONNECT", 0, 0, 2}, [15] = {"AUTH", 0, 0, 0},
};

typedef enum { VERSION_UNKNOWN, VERSION_3, VERSION_5 } MqttVersion;

typedef struct {
    uint64_t digest;
    char operation[]; /* has the topic only if paths are kept */
} MqttAlias;

typedef struct {
    MqttVersion version;
    bool is_identified, saw_publish;
    uint64_t packets[DIRECTIONS];
    GHashTable *aliases[DIRECTIONS]; /* MqttAlias by number; NULL until there is one */
} MqttState;

static inline Word read_string(HeaderCursor *cursor)
{
    return header_bytes(cursor, header_u16(cursor));
}

static void read_connect(MqttState *mqtt, HeaderCursor *cursor)
{
    header_limit(cursor, cursor->at + strlen("..MQIsdp."));
    const Word name = read_string(cursor);
    const uint8_t level = header_u8(cursor) & 0x7f; /* A bridge sets the top bit. */
    const char *expected = level == 3 ? "MQIsdp" : "MQTT";
    if (level < 3 || level > 5 || !word_is(name, expected)) {
        header_reject(cursor);
        return;
    }
    mqtt->version = level == 5 ? VERSION_5 : VERSION_3;
    mqtt->is_identified = true;
}

/* Reads the properties of a PUBLISH, and returns its topic alias or 0. */
static uint16_t read_properties(HeaderCursor *cursor)
{
    const Word all = header_bytes(cursor, header_varint(cursor, MAX_VARINT_BYTES));
    HeaderCursor list = {
        .bytes = (const uint8_t *)all.at, .available = all.size, .limit = all.size};
    uint16_t alias = 0;
    while (list.at < all.size && list.outcome == HEADER_READ) {
        switch (header_u8(&list)) {
        case 0x01: /* payload format */
            header_u8(&list);
            break;
        case 0x02: /* expiry interval */
            header_u32(&list);
            break;
        case 0x03: /* content type */
        case 0x08: /* response topic */
        case 0x09: /* correlation data */
            read_string(&list);
            break;
        case 0x0b: /* subscription identifier */
            header_varint(&list, MAX_VARINT_BYTES);
            break;
        case TOPIC_ALIAS:
            alias = header_u16(&list);
            break;
        case 0x26: /* user property */
            read_string(&list);
            read_string(&list);
            break;
        default:
            header_reject(&list);
        }
    }
    if (list.outcome != HEADER_READ)
        header_reject(cursor);
    return alias;
}

/* Without the CONNECT, a PUBLISH is taken to have properties until one cannot have them. */
static uint16_t read_properties_if_any(MqttState *mqtt, HeaderCursor *cursor)
{
    if (mqtt->version == VERSION_3 || cursor->outcome != HEADER_READ)
        return 0;
    const HeaderCursor before = *cursor;
    const uint16_t alias = read_properties(cursor);
    if (cursor->outcome != HEADER_OVERRUN || mqtt->version == VERSION_5)
        return alias;
    mqtt->version = VERSION_3;
    *cursor = before;
    return 0;
}

static bool is_plausible_topic(Word topic)
{
    for (size_t i = 0; i < topic.size; i++)
        if (g_ascii_iscntrl(topic.at[i]) || topic.at[i] == '#' || topic.at[i] == '+')
            return false;
    return g_utf8_validate_len(topic.at, topic.size, NULL);
}

/* For bytes that may be the middle of a packet, or another protocol's. */
static void check_publish(HeaderCursor *cursor, uint8_t qos)
{
    const uint16_t size = header_u16(cursor);
    if (size > MAX_IDENTIFYING_TOPIC_BYTES || !is_plausible_topic(header_bytes(cursor, size)))
        header_reject(cursor);
    if (qos > 0 && header_u16(cursor) == 0)
        header_reject(cursor);
    if (size == 0 && read_properties(cursor) == 0)
        header_reject(cursor);
}

static void set_alias(GHashTable **aliases, uint16_t number, uint64_t digest, Word operation)
{
    if (!*aliases)
        *aliases = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_hash_table_remove(*aliases, GUINT_TO_POINTER(number));
    if (g_hash_table_size(*aliases) == MAX_TOPIC_ALIASES)
        return;
    MqttAlias *alias = g_malloc0(sizeof *alias + operation.size + 1);
    alias->digest = digest;
    memcpy(alias->operation, operation.at, operation.size);
    g_hash_table_insert(*aliases, GUINT_TO_POINTER(number), alias);
}

/* The digest covers what a broker passes on unchanged: the topic, and the payload's size and
 * beginning. Returns false if those have yet to arrive. */
static bool read_publish(const Parser *parser, MqttState *mqtt, HeaderCursor *cursor, uint8_t qos,
                         Message *message, char operation[MAX_WORD_BYTES])
{
    static const char prefix[] = "PUBLISH ";
    const Word topic = read_string(cursor);
    header_bytes(cursor, qos > 0 ? 2 : 0);
    const uint16_t number = read_properties_if_any(mqtt, cursor);
    const uint32_t payload_size = (uint32_t)(message->end - message->start.offset - cursor->at);
    const Word payload = header_bytes(cursor, MIN(payload_size, DIGESTED_PAYLOAD_BYTES));
    if (cursor->outcome == HEADER_INCOMPLETE)
        return false;

    mqtt->saw_publish = true;
    message->kind = MESSAGE_ONE_WAY;
    GHashTable **aliases = &mqtt->aliases[message->direction];
    uint64_t digest = 0;
    if (topic.size) {
        digest = digest_bytes(0, topic.at, topic.size);
        if (parser_keeps_paths(parser) && strlen(prefix) + topic.size <= MAX_WORD_BYTES) {
            memcpy(mempcpy(operation, prefix, strlen(prefix)), topic.at, topic.size);
            message->operation = (Word){operation, strlen(prefix) + topic.size};
        }
        if (number)
            set_alias(aliases, number, digest, message->operation);
    } else if (*aliases) {
        const MqttAlias *alias = g_hash_table_lookup(*aliases, GUINT_TO_POINTER(number));
        if (alias) {
            digest = alias->digest;
            message->operation = word_of(alias->operation);
        }
    }
    if (digest && cursor->outcome == HEADER_READ) {
        digest = digest_bytes(digest, &payload_size, sizeof payload_size);
        message->digest = digest_bytes(digest, payload.at, payload.size);
    }
    return true;
}

static bool is_first_byte(uint8_t byte)
{
    if (byte >> 4 == MQTT_PUBLISH)
        return (byte & 6) != 6;
    return PACKET_TYPES[byte >> 4].name && PACKET_TYPES[byte >> 4].flags == (byte & 15);
}

static int64_t step(Parser *parser, void *state, const FrameInput *input)
{
    MqttState *mqtt = state;
    HeaderCursor cursor = header_cursor(input);
    const uint8_t first = header_u8(&cursor), code = first >> 4, qos = first >> 1 & 3;
    const bool saw_start = parser_saw_start(parser);
    if (!is_first_byte(first) || (saw_start && !mqtt->is_identified && code != MQTT_CONNECT))
        return STEP_INVALID;
    const MqttPacketType *type = &PACKET_TYPES[code];
    const uint64_t remaining = header_varint(&cursor, MAX_VARINT_BYTES);
    const uint64_t size = cursor.at + remaining;
    if (remaining < type->least)
        header_reject(&cursor);
    header_limit(&cursor, size);

    const bool is_aligned = saw_start || (mqtt->is_identified && mqtt->packets[input->direction]);
    if (code == MQTT_CONNECT) {
        read_connect(mqtt, &cursor);
    } else if (!is_aligned && code == MQTT_PUBLISH) {
        HeaderCursor trial = cursor;
        check_publish(&trial, qos);
        cursor.outcome = trial.outcome;
    } else if (!is_aligned && remaining > type->usual) {
        header_reject(&cursor);
    }
    if (cursor.outcome != HEADER_READ)
        return header_failure(&cursor);

    char operation[MAX_WORD_BYTES];
    Message message = message_at(input, size);
    message.operation = word_of(type->name);
    if (code == MQTT_PUBLISH && !read_publish(parser, mqtt, &cursor, qos, &message, operation))
        return STEP_NEEDS_MORE;
    if (++mqtt->packets[input->direction] >= IDENTIFYING_PACKETS && mqtt->saw_publish)
        mqtt->is_identified = true;
    if (mqtt->is_identified)
        parser_confirm(parser);
    parser_emit(parser, &message);
    return (int64_t)size;
}

static void clear(void *state)
{
    MqttState *mqtt = state;
    for (Direction direction = 0; direction < DIRECTIONS; direction++)
        g_clear_pointer(&mqtt->aliases[direction], g_hash_table_unref);
}

const Framer MQTT_FRAMER = {
    .name = "mqtt", .state_bytes = sizeof(MqttState), .step = step, .clear = clear};
