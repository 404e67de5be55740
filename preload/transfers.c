/* Calls that move bytes. */
#include "preload/bounds.h"
#include "preload/datagrams.h"
#include "preload/kernel.h"
#include "preload/record.h"
#include "preload/sockets.h"
#include "preload/stdio_hooks.h"
#include "preload/streams.h"

#include <fcntl.h>

typedef struct {
    const unsigned char *bytes;
    uint32_t size;
} PeerName;

/* A transfer's role is SEND or RECEIVE. */
static bool is_sending(const Call *call)
{
#define ROW(id, symbol, name, groups, role, ...) [ID_##id] = #role[0] == 'S',
    static const bool sends[BOUNDARY_COUNT] = {SOCKET_CALLS FILE_CALLS};
#undef ROW
    return sends[call->id];
}

/* Only after success is the program's memory known to be readable. */
static PeerName peer_of(const Call *call)
{
    const size_t flags_at = call->detail & FLAGS_AT_MASK;
    if ((call->detail & PEER_MASK) != PEER_AFTER_FLAGS) {
        const struct msghdr *message = call_pointer(call, 1);
        return (PeerName){message->msg_name, message->msg_namelen};
    }
    const void *address = call_pointer(call, flags_at + 1);
    const long size = call_argument(call, flags_at + 2);
    if (!address || is_sending(call))
        return (PeerName){address, (uint32_t)size};
    return (PeerName){address, size ? *(const socklen_t *)size : 0};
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

/* 0 if there is no whole address. */
static uint64_t key_of(PeerName peer, uint32_t room)
{
    if (!peer.bytes || !peer.size || peer.size > room || peer.size > sizeof(struct sockaddr_un))
        return 0;
    const uintptr_t first = (uintptr_t)peer.bytes, last = first + peer.size - 1;
    if (first / PAGE_BYTES != last / PAGE_BYTES && !kernel_can_read(last))
        return 0;
    return datagrams_address_key(peer.bytes, peer.size);
}

/* A batch has a peer only if all its messages have the same. */
static uint64_t report_peer(const Call *call, uint32_t room, uint32_t messages)
{
    const PeerName peer = peer_of(call);
    const uint64_t key = key_of(peer, room);
    const struct mmsghdr *batch = call_pointer(call, 1);
    if (!key)
        return 0;
    for (uint32_t i = 1; i < messages; i++)
        if (key_of((PeerName){batch[i].msg_hdr.msg_name, batch[i].msg_hdr.msg_namelen}, room) !=
            key)
            return 0;
    if (key == self.ring->last_address_key)
        return key;
    HOLD_SIGNALS;
    const Slot slot = {.kind = SLOT_ADDRESS, .object = key, .value = peer.size};
    if (thread_join() && ring_note(slot, peer.bytes))
        self.ring->last_address_key = key;
    return key;
}

static int64_t count_bytes(const struct mmsghdr *messages, int64_t count)
{
    int64_t bytes = 0;
    for (int64_t i = 0; i < count; i++)
        bytes += messages[i].msg_len;
    return bytes;
}

static uint32_t count_segments(const Call *call, const struct msghdr *message, uint64_t bytes)
{
    const int own =
        message ? datagrams_segment_bytes(message->msg_control, message->msg_controllen) : -1;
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
        count += count_segments(call, &batch[i].msg_hdr, batch[i].msg_len);
    return count;
}

/* A send with MSG_FASTOPEN is also the socket's connect. */
static void note_fast_open(const Call *call, int64_t result)
{
    if (result < 0 && result != -EINPROGRESS && result != -EINTR)
        return;
    const PeerName peer = peer_of(call);
    descriptor_changed(call->entry.fd, (DescriptorHint){.remote = peer.bytes,
                                                        .remote_size = peer.bytes ? peer.size : 0});
}

long record_transfer(Call *call)
{
    const int fd = call->entry.fd;
    const Descriptor descriptor = call_enter_on_fd(call);
    const DescriptorKind kind = descriptor.kind;
    const bool names_peer = call->detail & PEER_MASK;
    const uint32_t room = kind == FD_DATAGRAM && names_peer ? room_for_peer(call) : 0;
    if (kind == FD_STREAM && is_sending(call))
        streams_note_send(descriptor.handle);
    const long returned = call->id == ID___recvfrom_chk ? call_real_with_seven(call)
                          : UNLIKELY(call->stream)      ? stdio_call_real(call)
                                                        : call_real(call);
    if (!call_is_open(call))
        return returned;

    int64_t result = call_result(call, returned);
    const bool is_batch = (call->detail & PEER_MASK) == PEER_IN_MESSAGES;
    uint32_t messages = is_batch && result > 0 ? (uint32_t)result : 0;
    uint64_t peer = 0;
    if (kind == FD_DATAGRAM && names_peer && result >= is_batch) {
        peer = report_peer(call, room, messages);
        if (is_sending(call) && descriptor_is_unbound(fd))
            descriptor_changed(fd, (DescriptorHint){0});
    }
    if (kind == FD_DATAGRAM && result > 0)
        messages = count_datagrams(call, result);
    if (kind == FD_STREAM && (call->entry.argument & MSG_FASTOPEN) && names_peer &&
        is_sending(call))
        note_fast_open(call, result);
    if (kind == FD_STREAM && result > 0 && !(call->detail & MOVES_COUNTER))
        streams_report(call, descriptor.handle, is_sending(call), true, result);
    if (is_batch && result > 0)
        result = count_bytes(call_pointer(call, 1), result);
    else if ((call->detail & MOVES_COUNTER) && result == 0)
        result = sizeof(uint64_t);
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
        streams_report(&receive, source.handle, false, false, result);
    call_exit(&receive, 0, result);
    if (kind == FD_STREAM && result > 0 && call_is_open(call))
        streams_report(call, target.handle, true, false, result);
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
