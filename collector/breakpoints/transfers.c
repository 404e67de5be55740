#include "collector/breakpoints/transfers.h"

#include "collector/breakpoints/descriptors.h"
#include "collector/breakpoints/stream_bytes.h"
#include "collector/capture/endpoints.h"
#include "preload/datagrams.h"

#include <sys/uio.h>

enum { MAX_CONTROL_BYTES = 1 << 17 }; /* the kernel's usual limit, net.core.optmem_max */

static uint64_t argument_of(const WatchedThread *thread, const OpenCall *call, unsigned position)
{
    uint64_t value = 0;
    if (position < ARGUMENT_REGISTERS)
        return call->arguments[position];
    watched_read(thread->process, call->return_sp + (position - ARGUMENT_REGISTERS) * sizeof value,
                 &value, sizeof value);
    return value;
}

/* One of the call's messages, whichever form it gives them in. Its pointers are the program's. */
static struct mmsghdr message_of(const WatchedThread *thread, const OpenCall *call, uint32_t index)
{
    const uint32_t form = call->row->detail & PEER_MASK;
    struct mmsghdr message = {0};
    struct msghdr *header = &message.msg_hdr;
    if (form == PEER_AFTER_FLAGS) {
        const unsigned flags_at = call->row->detail & FLAGS_AT_MASK;
        const uint64_t size = argument_of(thread, call, flags_at + 2);
        header->msg_name = (void *)argument_of(thread, call, flags_at + 1);
        if (call->row->role == ROLE_SEND)
            header->msg_namelen = (socklen_t)size;
        else if (size)
            watched_read(thread->process, size, &header->msg_namelen, sizeof header->msg_namelen);
    } else if (form) {
        watched_read(thread->process, call->arguments[1] + index * sizeof message, &message,
                     form == PEER_IN_MESSAGES ? sizeof message : sizeof *header);
    }
    return message;
}

void transfers_enter(const WatchedThread *thread, OpenCall *call)
{
    if (descriptors_is_datagram(thread, call->decoded.fd))
        call->peer_room = call->row->role == ROLE_SEND
                              ? UINT32_MAX
                              : message_of(thread, call, 0).msg_hdr.msg_namelen;
}

/* Returns its key, or 0 if there is no whole address. */
static uint64_t read_peer(const WatchedThread *thread, const OpenCall *call,
                          const struct msghdr *message, SocketAddress *peer)
{
    *peer = (SocketAddress){.size = message->msg_namelen};
    return message->msg_name && peer->size > 0 &&
                   peer->size <= MIN(call->peer_room, sizeof peer->largest) &&
                   watched_read(thread->process, (uint64_t)message->msg_name, &peer->any,
                                peer->size)
               ? datagrams_address_key(&peer->any, peer->size)
               : 0;
}

static int segment_bytes_of(const WatchedThread *thread, const struct msghdr *message)
{
    const size_t size = MIN(message->msg_controllen, MAX_CONTROL_BYTES);
    g_autofree void *control = g_malloc(size);
    return size && watched_read(thread->process, (uint64_t)message->msg_control, control, size)
               ? datagrams_segment_bytes(control, size)
               : -1;
}

/* For a call that succeeded. A batch has a peer only if all its messages have the same. */
static void describe_messages(const WatchedThread *thread, const OpenCall *call, TraceEvent *exit)
{
    const int fd = call->decoded.fd;
    const bool is_batch = (call->row->detail & PEER_MASK) == PEER_IN_MESSAGES;
    const bool by_datagram = descriptors_is_datagram(thread, fd);
    const int usual =
        by_datagram && call->row->role == ROLE_SEND ? descriptors_segment_bytes(thread, fd) : 0;
    const uint64_t result = exit->value;
    uint32_t count = 0;
    SocketAddress peer;
    exit->value = 0;
    for (uint32_t i = 0; i < (is_batch ? MIN(result, UIO_MAXIOV) : 1); i++) {
        const struct mmsghdr message = message_of(thread, call, i);
        const uint64_t bytes = is_batch ? message.msg_len : result;
        const int own = by_datagram ? segment_bytes_of(thread, &message.msg_hdr) : -1;
        const uint64_t key = read_peer(thread, call, &message.msg_hdr, &peer);
        exit->value += bytes;
        exit->object = i == 0 || key == exit->object ? key : 0;
        count += datagrams_count(bytes, own, usual);
    }
    exit->stack = count > 1 ? count : 0;
    if (exit->object) {
        g_autofree char *text = endpoints_format(&peer);
        trace_writer_add_address(thread->process->recording->writer, exit->object, text);
    }
}

void transfers_return(WatchedThread *thread, const OpenCall *call, TraceEvent *exit)
{
    const int fd = call->decoded.fd;
    if (call->row->role == ROLE_SEND &&
        ((call->entry.value & MSG_FASTOPEN) || descriptors_lacks_port(thread, fd)))
        descriptors_handle(thread, fd, DESCRIPTOR_CHANGED, -1);
    if ((int64_t)exit->value < 0)
        return;
    if (call->row->detail & MOVES_COUNTER) {
        exit->value = sizeof(uint64_t);
    } else {
        if (exit->value > 0 && call->row->form == FORM_transfer &&
            descriptors_is_stream(thread, fd))
            stream_bytes_read(thread, call, exit->value);
        describe_messages(thread, call, exit);
    }
}
