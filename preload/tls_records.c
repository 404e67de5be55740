#include "preload/tls_records.h"

#include "preload/payload_key.h"
#include "preload/text.h"

enum { MAJOR_VERSION = 3, LAST_MINOR_VERSION = 3 };

HOT void moved_bytes_find(MovedBytes *moved, const Call *call, struct iovec *only_part)
{
    const uint32_t form = call->detail & PEER_MASK;
    struct msghdr message;
    if (form == PEER_IN_MESSAGES)
        return;
    if (form == PEER_IN_MESSAGE) {
        if (!program_memory_read(&moved->memory, &message, call_pointer(call, 1), sizeof message))
            return;
        moved->parts = message.msg_iov;
        moved->count = message.msg_iovlen;
    } else if (call->detail & TAKES_VECTOR) {
        moved->parts = call_pointer(call, 1);
        moved->count = (uint32_t)call->arguments[2];
    } else {
        *only_part = (struct iovec){call_pointer(call, 1), moved->size};
        moved->parts = only_part;
        moved->count = 1;
    }
}

HOT static bool gather(MovedBytes *moved, uint8_t *to, size_t offset, size_t size)
{
    struct iovec part;
    for (size_t i = 0; size > 0 && i < moved->count; i++) {
        if (!program_memory_read(&moved->memory, &part, &moved->parts[i], sizeof part))
            return false;
        if (offset >= part.iov_len) {
            offset -= part.iov_len;
            continue;
        }
        const char *from = (const char *)part.iov_base + offset;
        const size_t here = size < part.iov_len - offset ? size : part.iov_len - offset;
        if (program_memory_can_load(&moved->memory, from, here))
            bytes_copy(to, from, here);
        else if (!program_memory_fetch(to, from, here))
            return false;
        to += here;
        size -= here;
        offset = 0;
    }
    return size == 0;
}

HOT uint8_t tls_records_first_type(MovedBytes *moved)
{
    uint8_t header[3] = {0};
    return moved->size >= sizeof header && gather(moved, header, 0, sizeof header) &&
                   header[0] >= TLS_CHANGE_CIPHER_SPEC && header[0] <= TLS_APPLICATION_DATA &&
                   header[1] == MAJOR_VERSION && header[2] <= LAST_MINOR_VERSION
               ? header[0]
               : 0;
}

uint64_t tls_records_tail(MovedBytes *moved)
{
    CipherBlock tail;
    return moved->size >= sizeof tail &&
                   gather(moved, (uint8_t *)&tail, moved->size - sizeof tail, sizeof tail)
               ? payload_key_digest(&tail)
               : 0;
}
