/* Calls that move bytes. */
#include "preload/bounds.h"
#include "preload/datagrams.h"
#include "preload/kernel.h"
#include "preload/program_memory.h"
#include "preload/record.h"
#include "preload/sockets.h"
#include "preload/stdio_hooks.h"
#include "preload/streams.h"
#include "preload/tls_calls.h"

#include <fcntl.h>

/* Room for the timestamps and addresses that may come before a segment size. */
enum { MOST_CONTROL_BYTES = 256 };

typedef struct {
    const unsigned char *bytes;
    uint32_t size;
} PeerName;

static bool is_sending(const Call *call)
{
    return !call->receives;
}

static MemoryState state_after(const Call *call)
{
    return program_memory_after(is_sending(call));
}

/* What cannot be read is left as it was. */
INLINE bool read_argument(MemoryState state, void *to, const void *from, size_t size)
{
    return program_memory_read(&(MemoryReader){.state = state}, to, from, size);
}

static PeerName peer_of_message(MemoryState state, const struct msghdr *given)
{
    struct msghdr message;
    return read_argument(state, &message, given, sizeof message)
               ? (PeerName){message.msg_name, message.msg_namelen}
               : (PeerName){0};
}

static PeerName peer_of(const Call *call, MemoryState state)
{
    const size_t flags_at = call->detail & FLAGS_AT_MASK;
    if ((call->detail & PEER_MASK) != PEER_AFTER_FLAGS)
        return peer_of_message(state, call_pointer(call, 1));
    const void *address = call_pointer(call, flags_at + 1);
    const long size = call_argument(call, flags_at + 2);
    if (!address || is_sending(call))
        return (PeerName){address, (uint32_t)size};
    PeerName peer = {address, 0};
    read_argument(state, &peer.size, (const void *)size, sizeof peer.size);
    return peer;
}

/* The size that the kernel reports is the address's own, which the program's buffer may lack. So
 * the buffer's is read before the call. */
static uint32_t room_for_peer(const Call *call)
{
    if (is_sending(call))
        return UINT32_MAX;
    const uintptr_t size_at =
        (call->detail & PEER_MASK) == PEER_AFTER_FLAGS
            ? (uintptr_t)call_argument(call, (call->detail & FLAGS_AT_MASK) + 2)
            : (uintptr_t)call->arguments[1] + offsetof(struct msghdr, msg_namelen);
    Window window = {0};
    return size_at % sizeof(socklen_t) == 0 && bounds_admit(&window, size_at & ~(uintptr_t)7)
               ? *(const socklen_t *)size_at
               : 0;
}

static bool read_address(MemoryState state, PeerName peer, uint32_t room, struct sockaddr_un *copy)
{
    return peer.bytes && peer.size && peer.size <= room && peer.size <= sizeof *copy &&
           read_argument(state, copy, peer.bytes, peer.size);
}

/* A batch has a peer only if all its messages have the same. Not inlined, so that its buffer takes
 * no stack in other calls. */
__attribute__((noinline)) static uint64_t report_peer(const Call *call, MemoryState state,
                                                      uint32_t room, uint32_t messages)
{
    const struct mmsghdr *batch = call_pointer(call, 1);
    struct sockaddr_un address;
    PeerName peer = {0};
    uint64_t key = 0;
    for (uint32_t i = 0; i == 0 || i < messages; i++) {
        peer = i == 0 ? peer_of(call, state) : peer_of_message(state, &batch[i].msg_hdr);
        if (!read_address(state, peer, room, &address))
            return 0;
        const uint64_t own_key = datagrams_address_key(&address, peer.size);
        if (i > 0 && own_key != key)
            return 0;
        key = own_key;
    }
    if (key == self.ring->last_address_key)
        return key;
    HOLD_SIGNALS;
    const Slot slot = {.kind = SLOT_ADDRESS, .object = key, .value = peer.size};
    if (thread_join() && ring_note(slot, &address))
        self.ring->last_address_key = key;
    return key;
}

static uint32_t message_bytes(const Call *call, const struct mmsghdr *message)
{
    uint32_t bytes = 0;
    /* The kernel writes this after it has sent the message, so the program must keep it until the
     * call returns. That is relied on only where a sandbox leaves no better way. */
    if (!read_argument(state_after(call), &bytes, &message->msg_len, sizeof bytes) &&
        kernel_can_read((uintptr_t)&message->msg_len))
        bytes = message->msg_len;
    return bytes;
}

static int64_t count_bytes(const Call *call, int64_t count)
{
    const struct mmsghdr *batch = call_pointer(call, 1);
    int64_t bytes = 0;
    for (int64_t i = 0; i < count; i++)
        bytes += message_bytes(call, &batch[i]);
    return bytes;
}

/* As datagrams_segment_bytes(). Not inlined, for the same reason as report_peer(). */
__attribute__((noinline)) static int own_segment_bytes(const Call *call, const struct msghdr *given)
{
    struct msghdr message;
    char control[MOST_CONTROL_BYTES];
    if (!read_argument(state_after(call), &message, given, sizeof message) ||
        !message.msg_controllen)
        return -1;
    const size_t size =
        message.msg_controllen < sizeof control ? message.msg_controllen : sizeof control;
    return read_argument(state_after(call), control, message.msg_control, size)
               ? datagrams_segment_bytes(control, size)
               : -1;
}

static uint32_t count_segments(const Call *call, const struct msghdr *message, uint64_t bytes)
{
    const int own = message ? own_segment_bytes(call, message) : -1;
    const bool asks = is_sending(call) && (own >= 0 || descriptors_may_segment());
    return datagrams_count(bytes, own, asks ? descriptor_segment_bytes(call->entry.fd) : 0);
}

/* `result` is the call's own, and above 0. */
static uint32_t count_datagrams(const Call *call, int64_t result)
{
    const uint32_t form = call->detail & PEER_MASK;
    if (form != PEER_IN_MESSAGES)
        return count_segments(call, form == PEER_IN_MESSAGE ? call_pointer(call, 1) : NULL,
                              (uint64_t)result);
    const struct mmsghdr *batch = call_pointer(call, 1);
    uint32_t count = 0;
    for (int64_t i = 0; i < result; i++)
        count += count_segments(call, &batch[i].msg_hdr, message_bytes(call, &batch[i]));
    return count;
}

/* A send with MSG_FASTOPEN is also the socket's connect. */
__attribute__((noinline)) static void note_fast_open(const Call *call, int64_t result)
{
    if (result < 0 && result != -EINPROGRESS && result != -EINTR)
        return;
    const PeerName peer = peer_of(call, state_after(call));
    struct sockaddr_un address;
    const uint32_t size =
        read_address(state_after(call), peer, UINT32_MAX, &address) ? peer.size : 0;
    descriptor_changed(call->entry.fd, (DescriptorHint){.remote = &address, .remote_size = size});
}

static void report_stream(const Call *call, uint64_t handle, const StreamTransfer *transfer)
{
    streams_report(call, handle, transfer);
    tls_calls_report_socket(call, handle, transfer);
}

HOT long record_transfer(Call *call)
{
    const int fd = call->entry.fd;
    const Descriptor descriptor = call_enter_on_fd(call);
    const DescriptorKind kind = descriptor.kind;
    const bool names_peer = call->detail & PEER_MASK;
    const uint32_t room = kind == FD_DATAGRAM && names_peer ? room_for_peer(call) : 0;
    const bool is_stream = kind == FD_STREAM && !(call->detail & MOVES_COUNTER);
    StreamTransfer transfer = {.is_send = is_sending(call), .has_buffer = true};
    if (is_stream && transfer.is_send) {
        transfer.early = streams_copy_early(call, descriptor.handle);
        streams_note_send(descriptor.handle);
    }
    const bool is_batch = (call->detail & PEER_MASK) == PEER_IN_MESSAGES;
    /* Afterwards only the kernel could read the address safely. */
    const bool reads_peer_early = kind == FD_DATAGRAM && names_peer && !is_batch &&
                                  state_after(call) == MEMORY_RELEASED && call_is_open(call);
    const uint64_t early_peer = reads_peer_early ? report_peer(call, MEMORY_UNCHECKED, room, 0) : 0;
    const long returned = call->id == ID___recvfrom_chk ? call_real_with_seven(call)
                          : UNLIKELY(call->stream)      ? stdio_call_real(call)
                                                        : call_real(call);
    if (!call_is_open(call))
        return returned;

    int64_t result = call_result(call, returned);
    uint32_t messages = is_batch && result > 0 ? (uint32_t)result : 0;
    uint64_t peer = 0;
    if (kind == FD_DATAGRAM && names_peer && result >= is_batch) {
        peer = reads_peer_early ? early_peer : report_peer(call, state_after(call), room, messages);
        if (is_sending(call) && descriptor_is_unbound(fd))
            descriptor_changed(fd, (DescriptorHint){0});
    }
    if (kind == FD_DATAGRAM && result > 0)
        messages = count_datagrams(call, result);
    if (kind == FD_STREAM && (call->entry.argument & MSG_FASTOPEN) && names_peer &&
        is_sending(call))
        note_fast_open(call, result);
    transfer.result = result;
    if (is_batch && result > 0)
        result = count_bytes(call, result);
    else if ((call->detail & MOVES_COUNTER) && result == 0)
        result = sizeof(uint64_t);
    transfer.bytes = result > 0 ? (uint64_t)result : 0;
    if (is_stream)
        report_stream(call, descriptor.handle, &transfer);
    call_exit_counted(call, peer, result, messages > 1 ? messages : 0);
    return returned;
}

static Call as_receive(const Call *call)
{
#define ROW(id, symbol, name, groups, role, form, traits, detail) [ID_##id] = (detail),
    static const uint16_t details[BOUNDARY_COUNT] = {UNWRAPPED_CALLS};
#undef ROW
    Call receive = *call;
    receive.receives = true;
    receive.id = call->detail >> RECEIVER_SHIFT;
    receive.detail = details[receive.id];
    call_decode(&receive, FORM_relay);
    return receive;
}

/* One call, but a receive on one descriptor and a send on another. */
long record_relay(Call *call)
{
    Call receive = as_receive(call);
    const Descriptor target = call_enter_on_fd(call), source = call_enter_on_fd(&receive);
    const DescriptorKind kind = target.kind;
    if (kind == FD_STREAM)
        streams_note_send(target.handle);
    const long returned = call_real(call);
    const int64_t result = call_result(call, returned);
    const uint32_t messages = kind == FD_DATAGRAM && result > 0 ? count_datagrams(call, result) : 0;
    if (source.kind == FD_STREAM && result > 0 && call_is_open(&receive))
        report_stream(&receive, source.handle,
                      &(StreamTransfer){result, (uint64_t)result, .is_send = false});
    call_exit(&receive, 0, result);
    if (kind == FD_STREAM && result > 0 && call_is_open(call))
        report_stream(call, target.handle,
                      &(StreamTransfer){result, (uint64_t)result, .is_send = true});
    call_exit_counted(call, 0, result, messages > 1 ? messages : 0);
    return returned;
}

/* It writes to a pipe that is open for writing, and else reads. */
long record_vmsplice(Call *call)
{
    const long mode = KERNEL(fcntl, call->entry.fd, F_GETFL);
    Call recorded = mode >= 0 && (mode & O_ACCMODE) == O_RDONLY ? as_receive(call) : *call;
    call_enter_on_fd(&recorded);
    const long returned = call_real(call);
    call_exit(&recorded, 0, call_result(call, returned));
    return returned;
}
