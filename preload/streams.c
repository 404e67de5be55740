#include "preload/streams.h"

#include "preload/arrivals.h"
#include "preload/http_body.h"
#include "preload/kernel.h"
#include "preload/payload_key.h"
#include "preload/program_memory.h"

#include <sys/socket.h>
#include <sys/uio.h>

enum {
    REMEMBERED_STREAMS = 1024,
    /* Of a large call, this much is copied before the collector is asked about the rest. */
    HEADER_BYTES = 2 << 10,
    /* A question costs about as much as copying the first number of bytes. Each that saves less
     * doubles the bytes that must pass before the next. */
    LEAST_BYTES_PER_QUESTION = 32 << 10,
    MOST_DOUBLINGS = 4,
    /* What follows a part's payload is most often a short header and another payload. */
    PART_HEADER_BYTES = 32,
    /* A smaller call is copied sooner than searched for a body. */
    LEAST_SEARCHED_BYTES = 384,
    /* No more is copied before a send, which may take only a part and be repeated for the rest. */
    MOST_EARLY_BYTES = 64 << 10,
};

/* Hints alone: another descriptor may displace them, and threads may race for them. The worst that
 * follows is that bytes are copied in vain, or that the collector finds needed ones missing. */
typedef struct {
    uint64_t handle;
    ArrivalHints arrival;
    uint32_t unneeded[2]; /* the next bytes to pass over; of receives, and of sends */
    BodyParts parts[2];   /* what follows those */
    uint32_t run;         /* bytes copied since the last question or change of direction */
    uint8_t doublings;
    bool was_send;
    bool may_answer; /* the latest call's bytes follow some that were copied the other way */
} StreamHints;

static StreamHints remembered[REMEMBERED_STREAMS];

/* One call's bytes, as they are being copied. */
typedef struct {
    const Call *call;
    StreamHints *hints;
    bool is_send;
    uint32_t offset, size;
    uint32_t done; /* bytes that were dealt with before the call */
    MemoryReader memory;
} Copy;

static StreamHints *hints_in(StreamHints *table, uint64_t handle)
{
    StreamHints *hints = &table[(uint32_t)handle % REMEMBERED_STREAMS];
    if (UNLIKELY(hints->handle != handle))
        *hints = (StreamHints){.handle = handle};
    return hints;
}

static StreamHints *hints_of(uint64_t handle)
{
    return hints_in(remembered, handle);
}

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static bool is_early(const Copy *copy)
{
    return copy->memory.state == MEMORY_UNCHECKED;
}

HOT static bool publish_piece(const Copy *copy, const char *bytes, uint32_t size)
{
    Slot slots[1 + MAX_PIECE_BYTES / sizeof(Slot)];
    /* All of the last slot is published, and must not show what the stack held. */
    slots[note_slots(size) - 1] = (Slot){0};
    slots[0] = (Slot){.stack = copy->offset,
                      .boundary = (uint16_t)copy->call->id,
                      .kind = SLOT_BYTES,
                      .object = payload_key_encrypt(slots + 1, bytes, size),
                      .value = size};
    return thread_publish_note(slots);
}

static bool is_worth_asking(const Copy *copy)
{
    const StreamHints *hints = copy->hints;
    return hints->run >= HEADER_BYTES && (uint64_t)hints->run + copy->size - copy->offset >=
                                             (uint64_t)LEAST_BYTES_PER_QUESTION << hints->doublings;
}

__attribute__((noinline)) static void ask_what_is_unneeded(Copy *copy)
{
    StreamHints *hints = copy->hints;
    Answer answer = {0};
    HOLD_SIGNALS;
    const uint64_t since = ring_now();
    if (call_is_open(copy->call))
        ring_ask((Slot){.kind = SLOT_ASK_UNNEEDED, .boundary = (uint16_t)copy->call->id}, NULL,
                 &answer);
    ring_note_stall(since);
    const uint32_t unneeded =
        answer.value == UNNEEDED_REST_OF_CALL ? copy->size - copy->offset : answer.value;
    hints->unneeded[copy->is_send] = unneeded;
    hints->parts[copy->is_send] = (BodyParts){.next = (uint8_t)answer.next_part};
    hints->run = 0;
    hints->doublings = unneeded >= LEAST_BYTES_PER_QUESTION / 2
                           ? 0
                           : (uint8_t)least(hints->doublings + 1U, MOST_DOUBLINGS);
}

static void follow_parts(const Copy *copy, const char *bytes, uint32_t size)
{
    StreamHints *hints = copy->hints;
    const uint32_t unneeded =
        body_parts_follow(&hints->parts[copy->is_send], (const uint8_t *)bytes, size);
    hints->unneeded[copy->is_send] = unneeded;
    if (unneeded)
        hints->run = 0;
    if (unneeded >= HEADER_BYTES)
        hints->doublings = 0;
}

HOT static bool copy_piece(const Copy *copy, const char *bytes, uint32_t size)
{
    if (!publish_piece(copy, bytes, size))
        return false;
    copy->hints->run += size;
    if (copy->hints->parts[copy->is_send].next != PART_UNKNOWN)
        follow_parts(copy, bytes, size);
    return true;
}

/* Not inlined, so that its buffer takes no stack in the common case. */
__attribute__((noinline)) static bool fetch_piece(const Copy *copy, const char *bytes,
                                                  uint32_t size)
{
    char fetched[MAX_PIECE_BYTES];
    return program_memory_fetch(fetched, bytes, size) && copy_piece(copy, fetched, size);
}

/* Returns how many of the bytes it copied, or 0 if it could not. */
static uint32_t copy_next(Copy *copy, const char *bytes, uint64_t left)
{
    const StreamHints *hints = copy->hints;
    const bool follows_parts = hints->parts[copy->is_send].next != PART_UNKNOWN;
    const uint32_t size =
        (uint32_t)least(left, follows_parts && !hints->run ? PART_HEADER_BYTES : MAX_PIECE_BYTES);
    const bool copied = program_memory_can_load(&copy->memory, bytes, size)
                            ? copy_piece(copy, bytes, size)
                            : fetch_piece(copy, bytes, size);
    return copied ? size : 0;
}

/* The framer needs the start of a body if it has not seen the request, which may have been HEAD. */
HOT static uint32_t find_body(Copy *copy, const char *bytes, uint64_t left)
{
    const StreamHints *hints = copy->hints;
    const uint32_t size = (uint32_t)least(left, HEADER_BYTES);
    return copy->size >= LEAST_SEARCHED_BYTES && hints->may_answer &&
                   !hints->unneeded[copy->is_send] &&
                   hints->parts[copy->is_send].next == PART_UNKNOWN &&
                   program_memory_can_load(&copy->memory, bytes, size)
               ? http_body_start(bytes, size, copy->size)
               : 0;
}

/* These return whether to go on. */
HOT static bool copy_buffer(Copy *copy, const char *bytes, uint64_t room)
{
    StreamHints *hints = copy->hints;
    uint64_t left = least(room, copy->size - copy->offset);
    const uint32_t done =
        copy->done > copy->offset ? (uint32_t)least(left, copy->done - copy->offset) : 0;
    copy->offset += done;
    bytes += done;
    left -= done;
    const uint32_t body_start = copy->offset == 0 && left > 0 ? find_body(copy, bytes, left) : 0;
    for (left = body_start ?: left; left > 0;) {
        const bool asks = !hints->unneeded[copy->is_send] && is_worth_asking(copy);
        /* To answer, the collector frames what it has, so that must have been sent. */
        if (is_early(copy) && (asks || copy->offset >= MOST_EARLY_BYTES))
            return false;
        if (UNLIKELY(asks))
            ask_what_is_unneeded(copy);
        const uint32_t unneeded = hints->unneeded[copy->is_send];
        const uint32_t step =
            unneeded ? (uint32_t)least(left, unneeded) : copy_next(copy, bytes, left);
        if (unneeded)
            hints->unneeded[copy->is_send] = unneeded - step;
        if (step == 0) {
            hints->parts[copy->is_send] = (BodyParts){.next = PART_UNKNOWN};
            return false;
        }
        copy->offset += step;
        bytes += step;
        left -= step;
    }
    if (body_start)
        copy->offset = copy->size;
    return true;
}

static uint32_t vector_bytes(Copy *copy, const struct iovec *parts, size_t count)
{
    uint64_t bytes = 0;
    struct iovec part;
    for (size_t i = 0; i < least(count, UIO_MAXIOV); i++) {
        if (!program_memory_read(&copy->memory, &part, &parts[i], sizeof part))
            return 0;
        bytes += least(part.iov_len, INT32_MAX);
    }
    return (uint32_t)least(bytes, INT32_MAX);
}

HOT static bool copy_vector(Copy *copy, const struct iovec *parts, size_t count, uint32_t size)
{
    copy->size = copy->offset + (is_early(copy) ? vector_bytes(copy, parts, count) : size);
    struct iovec part;
    for (size_t i = 0; i < count && copy->offset < copy->size; i++)
        if (!program_memory_read(&copy->memory, &part, &parts[i], sizeof part) ||
            !copy_buffer(copy, part.iov_base, part.iov_len))
            return false;
    return true;
}

HOT static bool copy_message(Copy *copy, const struct msghdr *given, uint32_t size)
{
    struct msghdr message;
    return program_memory_read(&copy->memory, &message, given, sizeof message) &&
           copy_vector(copy, message.msg_iov, message.msg_iovlen, size);
}

/* Of a stream, only a batch's last message can be cut short. So early ones may be taken whole. */
static void copy_batch(Copy *copy, const struct mmsghdr *batch, uint32_t count)
{
    uint32_t size = 0;
    for (const struct mmsghdr *one = batch; one < batch + least(count, UIO_MAXIOV); one++)
        if (!program_memory_read(&copy->memory, &size, &one->msg_len, sizeof size) ||
            !copy_message(copy, &one->msg_hdr, size))
            return;
}

/* `count` is the call's result, or before the call its third argument. */
HOT static void copy_call(Copy *copy, uint32_t count)
{
    const Call *call = copy->call;
    const uint32_t form = call->detail & PEER_MASK;
    if (form == PEER_IN_MESSAGES) {
        copy_batch(copy, call_pointer(call, 1), count);
    } else if (form == PEER_IN_MESSAGE) {
        copy_message(copy, call_pointer(call, 1), count);
    } else if (call->detail & TAKES_VECTOR) {
        copy_vector(copy, call_pointer(call, 1), (uint32_t)call->arguments[2], count);
    } else {
        copy->size = count;
        copy_buffer(copy, call_pointer(call, 1), count);
    }
}

static void pass_unseen(StreamHints *hints, bool is_send, uint64_t size)
{
    if (size > hints->unneeded[is_send])
        hints->parts[is_send] = (BodyParts){.next = PART_UNKNOWN};
    hints->unneeded[is_send] -= (uint32_t)least(hints->unneeded[is_send], size);
}

/* Returns whether the collector wants the bytes. */
HOT static bool begin_copy(StreamHints *hints, uint64_t handle, bool is_send)
{
    if (!watching(WATCH_BYTES) || !payload_key_exists() ||
        RELAXED(*region_unwanted(shim.region, handle)) ==
            unwanted_mark(handle, RELAXED(process.token)))
        return false;
    hints->may_answer = hints->was_send != is_send && hints->run > 0;
    if (hints->was_send != is_send)
        hints->run = 0;
    hints->was_send = is_send;
    return true;
}

HOT void streams_note_send(uint64_t handle)
{
    arrivals_note_send(&hints_of(handle)->arrival);
}

HOT EarlyCopy streams_copy_early(const Call *call, uint64_t handle)
{
    StreamHints *hints = hints_of(handle);
    if (program_memory_after(true) == MEMORY_HELD || !call->entered ||
        !begin_copy(hints, handle, true))
        return (EarlyCopy){0};
    EarlyCopy early = {.unneeded = hints->unneeded[true], .parts = hints->parts[true]};
    Copy copy = {call, hints, .is_send = true, .memory = {.state = MEMORY_UNCHECKED}};
    copy_call(&copy, (uint32_t)least((uint64_t)call->arguments[2], INT32_MAX));
    early.bytes = copy.offset;
    return early;
}

HOT void streams_report(const Call *call, uint64_t handle, const StreamTransfer *transfer)
{
    const bool is_send = transfer->is_send;
    const EarlyCopy *early = &transfer->early;
    if (!stream_call_moves_bytes(call->entry.argument, is_send) ||
        (!transfer->bytes && !early->bytes))
        return;
    StreamHints *hints = hints_of(handle);
    if (!is_send)
        arrivals_report(&hints->arrival, call, (uint64_t)transfer->result);
    if (transfer->bytes == early->bytes || !begin_copy(hints, handle, is_send))
        return;
    if (transfer->bytes < early->bytes) {
        hints->unneeded[is_send] = early->unneeded;
        hints->parts[is_send] = early->parts;
        pass_unseen(hints, is_send, transfer->bytes);
    } else if (!transfer->has_buffer || (!is_send && call->entry.argument & MSG_TRUNC)) {
        pass_unseen(hints, is_send, transfer->bytes);
    } else {
        copy_call(&(Copy){call, hints, is_send, .done = early->bytes,
                          .memory = {.state = program_memory_after(is_send)}},
                  (uint32_t)transfer->result);
    }
}

void streams_copy_plaintext(uint64_t handle, bool is_send, const void *bytes, uint32_t size)
{
    /* Apart from the sockets' own, which they would displace. */
    static StreamHints of_sessions[REMEMBERED_STREAMS];
    StreamHints *hints = hints_in(of_sessions, handle);
    const Call call = {.id = (RowId)TLS_BOUNDARY, .entered = self.ring};
    if (!begin_copy(hints, handle, is_send))
        return;
    if (bytes)
        copy_buffer(&(Copy){&call, hints, is_send, .size = size, .memory.state = MEMORY_HELD},
                    bytes, size);
    else
        pass_unseen(hints, is_send, size);
}
