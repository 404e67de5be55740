#include "collector/protocols/thrift_struct.h"

/* How a value is encoded: a size in bytes from 1 to 16, or one of these. */
enum {
    TYPE_INVALID = 0,
    TYPE_STOP = 17,
    TYPE_IN_HEADER, /* a field that is a compact bool */
    TYPE_VARINT,
    TYPE_STRING,
    TYPE_STRUCT,
    TYPE_LIST, /* or a set */
    TYPE_MAP,
};

static const uint8_t BINARY_TYPES[] = {
    [2] = 1,
    [3] = 1,
    [4] = 8,
    [6] = 2,
    [8] = 4,
    [10] = 8,
    [11] = TYPE_STRING,
    [12] = TYPE_STRUCT,
    [13] = TYPE_MAP,
    [14] = TYPE_LIST,
    [15] = TYPE_LIST,
    [16] = 16,
};

static const uint8_t COMPACT_TYPES[16] = {
    [1] = 1,           [2] = 1,           [3] = 1,         [4] = TYPE_VARINT,
    [5] = TYPE_VARINT, [6] = TYPE_VARINT, [7] = 8,         [8] = TYPE_STRING,
    [9] = TYPE_LIST,   [10] = TYPE_LIST,  [11] = TYPE_MAP, [12] = TYPE_STRUCT,
    [13] = 16,
};

static uint8_t binary_type(uint8_t code)
{
    return code < G_N_ELEMENTS(BINARY_TYPES) ? BINARY_TYPES[code] : TYPE_INVALID;
}

/* Returns the field's type. `id` is 0 only if the id, or its step from the one before, is. */
static inline uint8_t read_field_header(HeaderCursor *cursor, bool is_compact, uint64_t *id)
{
    const uint8_t byte = header_u8(cursor);
    *id = 0;
    if (byte == 0)
        return TYPE_STOP;
    if (!is_compact) {
        *id = header_u16(cursor);
        return binary_type(byte);
    }
    *id = byte >> 4 ? byte >> 4 : header_varint(cursor, 3);
    const uint8_t code = byte & 15;
    return code == 1 || code == 2 ? TYPE_IN_HEADER : COMPACT_TYPES[code];
}

bool thrift_first_field_has_id(HeaderCursor *cursor, bool is_compact)
{
    uint64_t id;
    if (read_field_header(cursor, is_compact, &id) == TYPE_INVALID)
        header_reject(cursor);
    return id != 0;
}

static inline uint32_t read_size(HeaderCursor *cursor, bool is_compact)
{
    const uint64_t size = is_compact ? header_varint(cursor, 5) : header_u32(cursor);
    if (size > INT32_MAX)
        header_reject(cursor);
    return (uint32_t)size;
}

static ThriftLevel read_list_header(HeaderCursor *cursor, bool is_compact)
{
    const uint8_t byte = header_u8(cursor);
    const uint8_t type = is_compact ? COMPACT_TYPES[byte & 15] : binary_type(byte);
    const uint32_t size = is_compact && byte >> 4 < 15 ? byte >> 4 : read_size(cursor, is_compact);
    return (ThriftLevel){.left = size, .types = {type, type}};
}

static ThriftLevel read_map_header(HeaderCursor *cursor, bool is_compact)
{
    if (is_compact) {
        const uint32_t size = read_size(cursor, true);
        const uint8_t types = size ? header_u8(cursor) : 0;
        return (ThriftLevel){.left = 2 * size,
                             .types = {COMPACT_TYPES[types >> 4], COMPACT_TYPES[types & 15]}};
    }
    const uint8_t key = binary_type(header_u8(cursor)), value = binary_type(header_u8(cursor));
    return (ThriftLevel){.left = 2 * read_size(cursor, false), .types = {key, value}};
}

static bool has_fixed_size(uint8_t type)
{
    return type != TYPE_INVALID && type < TYPE_STOP;
}

/* Returns how many bytes of the value follow those that it reads. A struct, or a container that
 * has to be walked, is left in `inner`. */
static uint64_t read_value(HeaderCursor *cursor, bool is_compact, uint8_t type, ThriftLevel *inner)
{
    if (has_fixed_size(type))
        return type;
    if (type == TYPE_STRING)
        return read_size(cursor, is_compact);
    if (type == TYPE_INVALID) {
        header_reject(cursor);
    } else if (type == TYPE_VARINT) {
        header_varint(cursor, 10);
    } else if (type == TYPE_STRUCT) {
        inner->is_struct = true;
    } else if (type == TYPE_LIST || type == TYPE_MAP) {
        const ThriftLevel level = type == TYPE_MAP ? read_map_header(cursor, is_compact)
                                                   : read_list_header(cursor, is_compact);
        if (has_fixed_size(level.types[0]) && has_fixed_size(level.types[1]))
            return (uint64_t)level.left * (level.types[0] + level.types[1]) / 2;
        *inner = level;
    }
    return 0;
}

void thrift_walk_begin(ThriftWalk *walk, bool is_compact)
{
    walk->is_compact = is_compact;
    walk->depth = 1;
    walk->levels[0] = (ThriftLevel){.is_struct = true};
}

int64_t thrift_walk_step(ThriftWalk *walk, const FrameInput *input)
{
    uint64_t consumed = 0;
    while (walk->depth > 0 && consumed < input->size) {
        HeaderCursor cursor = header_cursor(
            &(FrameInput){.bytes = input->bytes + consumed, .size = input->size - consumed});
        ThriftLevel *level = &walk->levels[walk->depth - 1], inner = {0};
        uint64_t id;
        const uint8_t type = level->is_struct ? read_field_header(&cursor, walk->is_compact, &id)
                                              : level->types[level->left & 1];
        const uint64_t unread = read_value(&cursor, walk->is_compact, type, &inner);
        const bool descends = inner.is_struct || inner.left > 0;
        if (descends && walk->depth == MAX_THRIFT_DEPTH)
            header_reject(&cursor);
        if (cursor.outcome != HEADER_READ)
            return consumed ? (int64_t)consumed : header_failure(&cursor);

        consumed += cursor.at + unread;
        if (type == TYPE_STOP || (!level->is_struct && --level->left == 0))
            walk->depth--;
        if (descends)
            walk->levels[walk->depth++] = inner;
    }
    return (int64_t)consumed;
}
