#include "collector/breakpoints/stream_bytes.h"

#include <sys/uio.h>

enum { READ_AT_ONCE_BYTES = 16 * MAX_PIECE_BYTES };

typedef struct {
    const WatchedProcess *process;
    Transfer *transfer;
    uint64_t offset, end; /* among the call's bytes */
    uint64_t unneeded;    /* of those from `offset` on */
} ByteReader;

static void read_pieces(ByteReader *reader, uint64_t address, uint32_t size)
{
    Recording *recording = reader->process->recording;
    uint8_t bytes[READ_AT_ONCE_BYTES];
    if (!watched_read(reader->process, address, bytes, size))
        return;
    const uint64_t now_ns = clock_now_ns(&recording->clock);
    for (uint32_t done = 0; done < size; done += MAX_PIECE_BYTES)
        socket_queue_add_piece(
            recording->sockets, reader->transfer, now_ns,
            (Piece){(uint32_t)reader->offset + done, .size = MIN(size - done, MAX_PIECE_BYTES)},
            bytes + done);
    explicit_bzero(bytes, size);
    reader->unneeded =
        socket_queue_unneeded(recording->sockets, reader->transfer, now_ns, &(BodyPart){0});
}

static void read_buffer(ByteReader *reader, uint64_t address, uint64_t room)
{
    for (uint64_t left = MIN(room, reader->end - reader->offset); left > 0;) {
        const uint64_t step = MIN(left, reader->unneeded ? reader->unneeded : READ_AT_ONCE_BYTES);
        if (reader->unneeded)
            reader->unneeded -= step;
        else
            read_pieces(reader, address, (uint32_t)step);
        reader->offset += step;
        address += step;
        left -= step;
    }
}

static void read_vector(ByteReader *reader, uint64_t address, uint64_t count, uint64_t size)
{
    reader->end = reader->offset + size;
    struct iovec part;
    for (uint64_t i = 0; i < MIN(count, UIO_MAXIOV) && reader->offset < reader->end; i++)
        if (watched_read(reader->process, address + i * sizeof part, &part, sizeof part))
            read_buffer(reader, (uint64_t)part.iov_base, part.iov_len);
    reader->offset = reader->end;
}

static void read_messages(ByteReader *reader, uint64_t address, bool is_batch, uint64_t result)
{
    struct mmsghdr message;
    const struct msghdr *header = &message.msg_hdr;
    for (uint64_t i = 0; i < (is_batch ? MIN(result, UIO_MAXIOV) : 1); i++) {
        if (!watched_read(reader->process, address + i * sizeof message, &message,
                          is_batch ? sizeof message : sizeof *header))
            return;
        read_vector(reader, (uint64_t)header->msg_iov, header->msg_iovlen,
                    is_batch ? message.msg_len : result);
    }
}

void stream_bytes_read(const WatchedThread *thread, const OpenCall *call, uint64_t result)
{
    const SocketCalls *calls = thread->traced ? &thread->traced->socket_calls : NULL;
    const SocketCall *open =
        calls && !calls->key ? socket_calls_innermost(calls, call->entry.boundary) : NULL;
    if (!open || !open->transfer || (call->row->role != ROLE_SEND && open->argument & MSG_TRUNC))
        return;
    ByteReader reader = {thread->process, open->transfer, .end = result};
    const uint32_t form = call->row->detail & PEER_MASK;
    if (form == PEER_IN_MESSAGE || form == PEER_IN_MESSAGES)
        read_messages(&reader, call->arguments[1], form == PEER_IN_MESSAGES, result);
    else if (call->row->detail & TAKES_VECTOR)
        read_vector(&reader, call->arguments[1], (uint32_t)call->arguments[2], result);
    else
        read_buffer(&reader, call->arguments[1], result);
}
