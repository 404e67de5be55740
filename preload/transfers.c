/* Calls that move bytes. */
#include "preload/bounds.h"
#include "preload/kernel.h"
#include "preload/shapes.h"
#include "preload/sockets.h"

typedef struct {
    const unsigned char *bytes;
    uint32_t size;
} Peer;

static bool is_sending(const Call *call)
{
    return call->id == ID_sendto || call->id == ID_sendmsg || call->id == ID_sendmmsg;
}

/* Only after success is the program's memory known to be readable. */
static Peer peer_of(const Call *call)
{
    const size_t flags_at = call->detail & FLAGS_AT_MASK;
    if ((call->detail & PEER_MASK) != PEER_AFTER_FLAGS) {
        const struct msghdr *message = call_pointer(call, 1);
        return (Peer){message->msg_name, message->msg_namelen};
    }
    const void *address = call_pointer(call, flags_at + 1);
    const long size = call_argument(call, flags_at + 2);
    if (!address || is_sending(call))
        return (Peer){address, (uint32_t)size};
    return (Peer){address, size ? *(const socklen_t *)size : 0};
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
static uint64_t key_of(Peer peer, uint32_t room)
{
    if (!peer.bytes || !peer.size || peer.size > room || peer.size > sizeof(struct sockaddr_un))
        return 0;
    const uintptr_t first = (uintptr_t)peer.bytes, last = first + peer.size - 1;
    if (first / PAGE_BYTES != last / PAGE_BYTES && !kernel_can_read(last))
        return 0;
    uint64_t key = 0xcbf29ce484222325;
    for (uint32_t i = 0; i < peer.size; i++)
        key = (key ^ peer.bytes[i]) * 0x100000001b3;
    return key;
}

/* A batch has a peer only if all its messages have the same. */
static uint64_t report_peer(const Call *call, uint32_t room, uint32_t messages)
{
    const Peer peer = peer_of(call);
    const uint64_t key = key_of(peer, room);
    const struct mmsghdr *batch = call_pointer(call, 1);
    if (!key)
        return 0;
    for (uint32_t i = 1; i < messages; i++)
        if (key_of((Peer){batch[i].msg_hdr.msg_name, batch[i].msg_hdr.msg_namelen}, room) != key)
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

long shape_transfer(Call *call)
{
    const int fd = (int)call->arguments[0];
    const size_t flags_at = call->detail & FLAGS_AT_MASK;
    const Descriptor descriptor =
        call_enter_on(call, fd, flags_at ? (uint32_t)call->arguments[flags_at] : 0);
    const bool has_peer = descriptor.kind == FD_DATAGRAM && (call->detail & PEER_MASK);
    const uint32_t room = has_peer ? room_for_peer(call) : 0;
    const long returned =
        call->id == ID___recvfrom_chk ? call_real_with_seven(call) : call_real(call);
    if (!call_is_open(call))
        return returned;

    int64_t result = call_result(call, returned);
    const bool is_batch = (call->detail & PEER_MASK) == PEER_IN_MESSAGES;
    const uint32_t messages = is_batch && result > 1 ? (uint32_t)result : 0;
    uint64_t peer = 0;
    if (has_peer && result >= is_batch) {
        peer = report_peer(call, room, messages);
        if (is_sending(call) && descriptor_is_unbound(fd))
            descriptor_changed(fd, (DescriptorHint){0});
    }
    if (is_batch && result > 0)
        result = count_bytes(call_pointer(call, 1), result);
    else if ((call->detail & MOVES_COUNTER) && result == 0)
        result = sizeof(uint64_t);
    call_exit_counted(call, peer, result, messages);
    return returned;
}

/* One call, but a receive on one descriptor and a send on another. */
long shape_splice(Call *call)
{
    Call receive = *call;
    receive.id = ID_splice_in;
    call_enter_on(call, (int)call->arguments[2], 0);
    call_enter_on(&receive, (int)call->arguments[0], 0);
    const long returned = call_real(call);
    call_exit(&receive, 0, call_result(call, returned));
    call_exit(call, 0, call_result(call, returned));
    return returned;
}
