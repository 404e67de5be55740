#include "preload/tls_calls.h"

#include "preload/payload_key.h"
#include "preload/probe.h"
#include "preload/tls_records.h"

/* How a function of a session is called. Each takes the session first. */
enum {
    READS = 1 << 0,
    WRITES = 1 << 1,
    FLUSHES = 1 << 2,
    HAS_BUFFER = 1 << 3,       /* the second argument */
    COUNTS_IN_FOURTH = 1 << 4, /* it returns 1, and stores the number of bytes there */
    COUNTS_IN_FIFTH = 1 << 5,  /* likewise */
    RETURNS_SIZE = 1 << 6,     /* else an int */
    DIRECT = 1 << 7,           /* as TLS_NOTE_DIRECT */
};

enum {
    /* What lies farther below a function's frame is taken to be on another coroutine's stack. */
    MOST_NESTED_BYTES = 32 << 10,
    SESSION_SERIALS = 4096,
    MARKED_SOCKETS = 1024,
};

/* By a hash of the address: how many sessions have ended there. */
static _Atomic uint8_t serials[SESSION_SERIALS];
/* By number: the handles of sockets that have moved a TLS record. */
static _Atomic uint64_t tls_sockets[MARKED_SOCKETS];
HOT_DATA static _Atomic bool has_tls_sockets;

static bool is_wanted(void)
{
    return watching(WATCH_BYTES) && payload_key_exists();
}

static uint64_t hash_of(uint64_t session)
{
    const uint64_t product = session * UINT64_C(0x9e3779b97f4a7c15);
    return product ^ product >> 32;
}

/* It differs from that of the former session at the address, whose hints would mislead. */
static uint64_t handle_of(uint64_t session)
{
    const uint64_t hash = hash_of(session);
    return hash + ((uint64_t)RELAXED(serials[hash % SESSION_SERIALS]) << 32);
}

static void publish(uint16_t boundary, uint64_t handle, const TlsNote *note)
{
    struct {
        Slot header;
        union {
            Slot blank;
            TlsNote note;
        };
    } slots = {{.boundary = boundary, .kind = SLOT_TLS, .object = handle, .value = sizeof *note},
               .blank = {0}};
    slots.note = *note;
    thread_publish_note(&slots.header);
}

static void end_session(uint64_t session)
{
    serials[hash_of(session) % SESSION_SERIALS]++;
    publish(TLS_BOUNDARY, 0, &(TlsNote){session, .step = TLS_STEP_END});
}

/* The call of a session in which code at this depth runs, or NULL. One that was left by a longjmp,
 * or by a jump to a function without a probe, no longer has its return address in place. */
INLINE OpenTlsCall *enclosing_call(uintptr_t depth)
{
    OpenTlsCall *open = &self.ring->tls;
    uint64_t word = 0;
    return open->address > depth && open->address - depth < MOST_NESTED_BYTES &&
                   program_memory_read(&(MemoryReader){.state = MEMORY_UNCHECKED}, &word,
                                       (const void *)open->address, sizeof word) &&
                   word == open->return_address
               ? open
               : NULL;
}

static uint16_t flags_in(const OpenTlsCall *open, bool is_send)
{
    return (is_send ? TLS_NOTE_SENT : 0) |
           (open && open->traits & (WRITES | FLUSHES) ? TLS_NOTE_IN_WRITE : 0);
}

static void enter(const ProbeCall *call, uint32_t traits)
{
    const uint64_t *arguments = call->frame->arguments;
    OpenTlsCall *open = &self.ring->tls;
    if (open->address && open->traits & (READS | WRITES | FLUSHES)) {
        /* The outer call accounts for the bytes of those that it makes. */
        if (open->session == arguments[0] && enclosing_call(call->address))
            return;
        if (open->session != arguments[0] && open->traits & (READS | WRITES))
            end_session(open->session);
    }
    const uint64_t count = arguments[traits & COUNTS_IN_FIFTH ? 4 : 3];
    *open = (OpenTlsCall){call->address, call->frame->return_address,
                          arguments[0],  arguments[1],
                          count,         .traits = traits};
}

/* Negative if the call failed. */
static int64_t plaintext_bytes(const OpenTlsCall *open, uint64_t result)
{
    if (!(open->traits & (COUNTS_IN_FOURTH | COUNTS_IN_FIFTH)))
        return open->traits & RETURNS_SIZE ? (int64_t)result : (int)result;
    int64_t count = -1;
    if ((int)result == 1)
        program_memory_read(&(MemoryReader){.state = MEMORY_HELD}, &count,
                            (const void *)open->count, sizeof count);
    return count;
}

/* A write that has to be repeated counts once, when it succeeds. */
static void leave(const ProbeCall *call)
{
    if (self.ring->tls.address != call->address)
        return;
    const OpenTlsCall open = self.ring->tls;
    self.ring->tls.address = 0;
    if (open.return_address != call->frame->return_address)
        return;
    const int64_t bytes = plaintext_bytes(&open, call->frame->result);
    if (open.traits & FLUSHES && bytes >= 0)
        publish(TLS_BOUNDARY, 0, &(TlsNote){open.session, .step = TLS_STEP_FLUSHED});
    if (!(open.traits & (READS | WRITES)) || bytes <= 0 || bytes > INT32_MAX)
        return;
    const uint64_t handle = handle_of(open.session);
    TlsNote note = {open.session, .size = (uint32_t)bytes, .step = TLS_STEP_PLAINTEXT,
                    .flags = flags_in(&open, open.traits & WRITES)};
    publish(TLS_BOUNDARY, handle, &note);
    streams_copy_plaintext(handle, open.traits & WRITES,
                           open.traits & HAS_BUFFER ? (const void *)open.buffer : NULL, note.size);
    note.step = TLS_STEP_PLAINTEXT_END;
    publish(TLS_BOUNDARY, handle, &note);
}

/* After a tail jump the call goes on, and ends at a return from the same address. */
static void follow_session(const ProbeCall *call, uint32_t traits)
{
    if (call->site == PROBE_AT_ENTRY)
        enter(call, traits);
    else if (call->site == PROBE_AT_RETURN)
        leave(call);
}

/* Of a chain of BIOs, only the first counts. */
static void follow_bio(const ProbeCall *call, bool is_send)
{
    OpenTlsCall *open = enclosing_call(call->address);
    if (!open || open->traits & DIRECT)
        return;
    if (call->site == PROBE_AT_ENTRY && call->address >= open->bio_address) {
        open->bio_address = call->address;
        open->bio_buffer = call->frame->arguments[1];
    } else if (call->site != PROBE_AT_ENTRY && call->address == open->bio_address) {
        open->bio_address = 0;
        const int bytes = call->site == PROBE_AT_RETURN ? (int)call->frame->result : 0;
        if (bytes <= 0)
            return;
        TlsNote note = {open->session, .size = (uint32_t)bytes, .step = TLS_STEP_CIPHERTEXT,
                        .flags = flags_in(open, is_send)};
        const struct iovec part = {(void *)open->bio_buffer, note.size};
        MovedBytes moved = {&part, 1, note.size, {.state = MEMORY_HELD}};
        note.record_type = tls_records_first_type(&moved);
        note.tail = tls_records_tail(&moved);
        publish(TLS_BOUNDARY, 0, &note);
    }
}

static void follow_tail_callee(const ProbeCall *call)
{
    if (call->site == PROBE_AT_RETURN)
        follow_session(call, 0);
}

static void follow_end(const ProbeCall *call)
{
    if (call->site == PROBE_AT_ENTRY && call->frame->arguments[0])
        end_session(call->frame->arguments[0]);
}

#define TLS_HOOK(name, step)                         \
    bool probe_hook_##name(ProbeCall *call)          \
    {                                                \
        if (is_wanted())                             \
            (step);                                  \
        return call->frame->word & PROBE_IS_WATCHED; \
    }
#define SESSION_HOOK(name, traits) TLS_HOOK(name, follow_session(call, traits))

SESSION_HOOK(openssl_read, READS | HAS_BUFFER)
SESSION_HOOK(openssl_read_ex, READS | HAS_BUFFER | COUNTS_IN_FOURTH)
SESSION_HOOK(openssl_write, WRITES | HAS_BUFFER)
SESSION_HOOK(openssl_write_ex, WRITES | HAS_BUFFER | COUNTS_IN_FOURTH)
SESSION_HOOK(openssl_write_ex2, WRITES | HAS_BUFFER | COUNTS_IN_FIFTH)
SESSION_HOOK(openssl_other, 0)
SESSION_HOOK(gnutls_read, DIRECT | RETURNS_SIZE | READS | HAS_BUFFER)
SESSION_HOOK(gnutls_read_packet, DIRECT | RETURNS_SIZE | READS)
SESSION_HOOK(gnutls_write, DIRECT | RETURNS_SIZE | WRITES | HAS_BUFFER)
SESSION_HOOK(gnutls_flush, DIRECT | FLUSHES)
SESSION_HOOK(tls_sendfile, DIRECT | RETURNS_SIZE | WRITES)
TLS_HOOK(tls_tail_callee, follow_tail_callee(call))
TLS_HOOK(tls_end, follow_end(call))
TLS_HOOK(openssl_bio_read, follow_bio(call, false))
TLS_HOOK(openssl_bio_write, follow_bio(call, true))

HOT void tls_calls_report_socket(const Call *call, uint64_t handle, const StreamTransfer *transfer)
{
    if (!is_wanted() || !transfer->bytes || transfer->bytes > INT32_MAX ||
        !stream_call_moves_bytes(call->entry.argument, transfer->is_send))
        return;
    const OpenTlsCall *open = enclosing_call((uintptr_t)call->frame);
    const bool is_direct = open && open->traits & DIRECT;
    _Atomic uint64_t *mark = &tls_sockets[(uint32_t)handle % MARKED_SOCKETS];
    const bool is_known = is_direct || (RELAXED(has_tls_sockets) && RELAXED(*mark) == handle);
    struct iovec only_part;
    MovedBytes moved = {
        .size = (uint32_t)transfer->bytes,
        .memory = {.state = open ? MEMORY_HELD : program_memory_after(transfer->is_send)}};
    /* To read these takes a system call, which a socket without TLS is spared. */
    if (!is_known && moved.memory.state == MEMORY_RELEASED)
        return;
    if (transfer->has_buffer)
        moved_bytes_find(&moved, call, &only_part);
    TlsNote note = {open ? open->session : 0, .size = moved.size, .step = TLS_STEP_SOCKET_CALL,
                    .record_type = tls_records_first_type(&moved),
                    .flags = flags_in(open, transfer->is_send) | (is_direct ? TLS_NOTE_DIRECT : 0)};
    if (!is_known && !note.record_type)
        return;
    if (!RELAXED(has_tls_sockets))
        has_tls_sockets = true;
    atomic_store_explicit(mark, handle, memory_order_relaxed);
    note.tail = is_direct ? 0 : tls_records_tail(&moved);
    publish((uint16_t)call->id, handle, &note);
}
