#include "preload/streams.h"

#include "preload/arrivals.h"
#include "preload/bad_pointers.h"
#include "preload/body_parts.h"
#include "preload/kernel.h"
#include "preload/payload_key.h"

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
} StreamHints;

static StreamHints remembered[REMEMBERED_STREAMS];

/* One call's bytes, as they are being copied. */
typedef struct {
    const Call *call;
    StreamHints *hints;
    bool is_send;
    uint32_t offset, size;
    bool has_waited; /* for the collector, since the latest piece */
} Copy;

static StreamHints *hints_of(uint64_t handle)
{
    StreamHints *hints = &remembered[(uint32_t)handle % REMEMBERED_STREAMS];
    if (UNLIKELY(hints->handle != handle))
        *hints = (StreamHints){.handle = handle};
    return hints;
}

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static bool copy_piece(const Copy *copy, const char *bytes, uint32_t size)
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
    copy->has_waited = true;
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

/* Returns how many of the bytes it copied, or 0 if it could not. */
static uint32_t copy_next(Copy *copy, const char *bytes, uint64_t left)
{
    StreamHints *hints = copy->hints;
    const bool follows_parts = hints->parts[copy->is_send].next != PART_UNKNOWN;
    const uint32_t size =
        (uint32_t)least(left, follows_parts && !hints->run ? PART_HEADER_BYTES : MAX_PIECE_BYTES);
    /* During a wait the reply may have come, and another thread may have unmapped the request. */
    if (UNLIKELY(copy->has_waited) && is_bad_buffer(bytes, size))
        return 0;
    copy->has_waited = false;
    if (!copy_piece(copy, bytes, size))
        return 0;
    hints->run += size;
    if (follows_parts)
        follow_parts(copy, bytes, size);
    return size;
}

/* The kernel has just read or written these bytes, so they can be read. */
static bool copy_buffer(Copy *copy, const char *bytes, uint64_t room)
{
    StreamHints *hints = copy->hints;
    for (uint64_t left = least(room, copy->size - copy->offset); left > 0;) {
        if (UNLIKELY(!hints->unneeded[copy->is_send] && is_worth_asking(copy)))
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
    return true;
}

static bool copy_vector(Copy *copy, const struct iovec *parts, size_t count, uint32_t size)
{
    copy->size = copy->offset + size;
    for (size_t i = 0; i < count && copy->offset < copy->size; i++)
        if (!copy_buffer(copy, parts[i].iov_base, parts[i].iov_len))
            return false;
    return true;
}

static void copy_call(Copy *copy, uint32_t result)
{
    const Call *call = copy->call;
    const uint32_t form = call->detail & PEER_MASK;
    if (form == PEER_IN_MESSAGES) {
        const struct mmsghdr *batch = call_pointer(call, 1);
        for (const struct mmsghdr *one = batch; one < batch + result; one++)
            if (!copy_vector(copy, one->msg_hdr.msg_iov, one->msg_hdr.msg_iovlen, one->msg_len))
                return;
    } else if (form == PEER_IN_MESSAGE) {
        const struct msghdr *message = call_pointer(call, 1);
        copy_vector(copy, message->msg_iov, message->msg_iovlen, result);
    } else if (call->detail & TAKES_VECTOR) {
        copy_vector(copy, call_pointer(call, 1), (uint32_t)call->arguments[2], result);
    } else {
        copy->size = result;
        copy_buffer(copy, call_pointer(call, 1), result);
    }
}

static void pass_unseen(StreamHints *hints, bool is_send, uint64_t size)
{
    if (size > hints->unneeded[is_send])
        hints->parts[is_send] = (BodyParts){.next = PART_UNKNOWN};
    hints->unneeded[is_send] -= (uint32_t)least(hints->unneeded[is_send], size);
}

void streams_note_send(uint64_t handle)
{
    arrivals_note_send(&hints_of(handle)->arrival);
}

void streams_report(const Call *call, uint64_t handle, bool is_send, bool has_buffer,
                    int64_t result)
{
    if (!stream_call_moves_bytes(call->entry.argument, is_send))
        return;
    StreamHints *hints = hints_of(handle);
    if (!is_send)
        arrivals_report(&hints->arrival, call, (uint64_t)result);
    if (!watching(WATCH_BYTES) || !payload_key_exists() ||
        RELAXED(*region_unwanted(shim.region, handle)) ==
            unwanted_mark(handle, RELAXED(process.token)))
        return;
    if (hints->was_send != is_send)
        hints->run = 0;
    hints->was_send = is_send;
    if (!has_buffer || (!is_send && call->entry.argument & MSG_TRUNC))
        pass_unseen(hints, is_send, (uint64_t)result);
    else
        copy_call(&(Copy){call, hints, is_send, .offset = 0}, (uint32_t)result);
}
