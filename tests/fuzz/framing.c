/* Frames any connection with every framer, once as given and once in small pieces, and aborts
 * unless the messages are consistent with the bytes and with each other.
 *
 * The first byte has the options. Each call is then a byte of CallFlags, a size of two bytes with
 * the low one first, and the bytes that it moved. A call that moved none ends its direction. */
#include "collector/protocols/framing.h"

#include <malloc.h>

enum { OPTION_PATHS = 1, OPTION_JOINED_LATE = 2, OPTION_SIDE_SHIFT = 2, OPTION_PIECE_SHIFT = 4 };
typedef enum { CALL_SENDS = 1, CALL_FOLLOWS_LOSS = 0xfe } CallFlags;
enum { CALL_HEADER_BYTES = 3, MAX_CONNECTION_BYTES = 4 << 20, MAX_CALLS = 4000 };

typedef struct {
    Direction direction;
    uint64_t offset, size;
} MovedBytes;

typedef struct {
    Direction direction;
    uint64_t offset, bytes;
    bool is_cut, follows_restart;
    char *description;
} SeenMessage;

typedef struct {
    GArray *calls;    /* MovedBytes */
    GArray *messages; /* SeenMessage */
    uint64_t ends[DIRECTIONS];
    bool has_restarted; /* framing has begun in mid-connection */
} FramingRun;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((weak)) size_t __sanitizer_get_current_allocated_bytes(void);

static size_t allocated_bytes(void)
{
    if (__sanitizer_get_current_allocated_bytes)
        return __sanitizer_get_current_allocated_bytes();
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static void take_message(void *data, const TraceMessage *message, uint64_t digest)
{
    FramingRun *run = data;
    g_assert_cmpuint(message->first_call, <=, message->last_call);
    g_assert_cmpuint(message->last_call, <, run->calls->len);
    const MovedBytes *first = &g_array_index(run->calls, MovedBytes, message->first_call);
    const MovedBytes *last = &g_array_index(run->calls, MovedBytes, message->last_call);
    const uint64_t offset = first->offset + message->start;
    g_assert_cmpuint(first->direction, ==, last->direction);
    g_assert_cmpuint(message->start, <, first->size);
    g_assert_cmpuint(offset + message->bytes, >, MAX(offset, last->offset));
    g_assert_cmpuint(offset + message->bytes, <=, last->offset + last->size);
    g_assert_cmpuint(message->kind, <=, MESSAGE_ONE_WAY);
    run->has_restarted |= (message->flags & MESSAGE_JOINED_LATE) != 0;
    const SeenMessage seen = {
        first->direction,
        offset,
        message->bytes,
        message->flags & MESSAGE_CUT,
        run->has_restarted,
        g_strdup_printf("%s way %d at %zu+%zu kind %d flags %d exchange %zx digest %zx '%s' '%s'",
                        message->protocol, first->direction, offset, message->bytes, message->kind,
                        message->flags, message->exchange, digest, message->operation,
                        message->status)};
    g_assert_true(g_utf8_validate(seen.description, -1, NULL));
    g_array_append_val(run->messages, seen);
}

static void move_bytes(FramingRun *run, Framing *framing, Direction direction, const uint8_t *bytes,
                       size_t size)
{
    const MovedBytes call = {direction, run->ends[direction], size};
    framing_begin_call(framing, direction, run->calls->len);
    g_array_append_val(run->calls, call);
    run->ends[direction] += size;
    const size_t skipped = MIN(framing_unneeded(framing, direction), size);
    framing_skip(framing, direction, skipped);
    if (skipped == size)
        return;
    /* An allocation of the exact size lets a sanitizer see a read past its end. */
    g_autofree uint8_t *copy = g_memdup2(bytes + skipped, size - skipped);
    framing_add(framing, direction, copy, size - skipped);
}

static void clear_message(void *element)
{
    g_free(((SeenMessage *)element)->description);
}

static int compare_messages(const void *a, const void *b)
{
    const SeenMessage *left = a, *right = b;
    if (left->direction != right->direction)
        return left->direction < right->direction ? -1 : 1;
    return (left->offset > right->offset) - (left->offset < right->offset);
}

/* Returns the messages, by direction and offset. */
static GArray *frame_in_pieces(const uint8_t *data, size_t size, size_t longest_piece)
{
    g_autoptr(GArray) calls = g_array_new(false, false, sizeof(MovedBytes));
    FramingRun run = {.calls = calls, .messages = g_array_new(false, false, sizeof(SeenMessage))};
    g_array_set_clear_func(run.messages, clear_message);
    const size_t allocated_before = allocated_bytes();
    Framing *framing = framing_new(&(MessageSink){data[0] & OPTION_PATHS, take_message, &run},
                                   (Side)((data[0] >> OPTION_SIDE_SHIFT & 3) % 3),
                                   !(data[0] & OPTION_JOINED_LATE));
    bool has_ended[DIRECTIONS] = {false};
    for (size_t at = 1; at + CALL_HEADER_BYTES <= size;) {
        const Direction direction = data[at] & CALL_SENDS ? DIRECTION_SENT : DIRECTION_RECEIVED;
        if ((data[at] & ~CALL_SENDS) == CALL_FOLLOWS_LOSS)
            framing_lose_calls(framing);
        const size_t stated = (size_t)(data[at + 1] | data[at + 2] << 8);
        at += CALL_HEADER_BYTES;
        const size_t end = MIN(at + stated, size);
        if (stated == 0 && !has_ended[direction])
            framing_finish(framing, direction);
        has_ended[direction] |= stated == 0;
        for (; at < end && !has_ended[direction]; at += longest_piece)
            move_bytes(&run, framing, direction, data + at, MIN(longest_piece, end - at));
        at = end;
    }
    /* The second term is for what this file keeps. */
    g_assert_cmpuint(allocated_bytes(), <, allocated_before + MAX_CONNECTION_BYTES + 256 * size);
    framing_free(framing);
    g_array_sort(run.messages, compare_messages);
    return run.messages;
}

/* No byte is in two messages, and none is left out until framing has to begin again. */
static void check_coverage(const GArray *messages)
{
    uint64_t ends[DIRECTIONS] = {0};
    for (guint i = 0; i < messages->len; i++) {
        const SeenMessage *message = &g_array_index(messages, SeenMessage, i);
        const uint64_t end = ends[message->direction];
        if (message->follows_restart ? message->offset < end : message->offset != end)
            g_error("the message before this one ended at %zu: %s", end, message->description);
        ends[message->direction] = message->offset + message->bytes;
    }
}

/* Where framing begins again, and so where it stops, depends on where calls begin. */
static const char *next_comparable(const GArray *messages, guint *index)
{
    while (*index < messages->len) {
        const SeenMessage *message = &g_array_index(messages, SeenMessage, (*index)++);
        if (!message->follows_restart && !message->is_cut)
            return message->description;
    }
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    const size_t piece = 1 + (data[0] >> OPTION_PIECE_SHIFT) + 4 * size / MAX_CALLS;
    g_autoptr(GArray) whole = frame_in_pieces(data, size, size);
    g_autoptr(GArray) split = frame_in_pieces(data, size, piece);
    check_coverage(whole);
    check_coverage(split);
    for (guint in_whole = 0, in_split = 0; in_whole < whole->len || in_split < split->len;) {
        const char *as_given = next_comparable(whole, &in_whole);
        const char *in_pieces = next_comparable(split, &in_split);
        g_assert_cmpstr(as_given, ==, in_pieces);
    }
    return 0;
}
