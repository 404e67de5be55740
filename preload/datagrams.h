/* What a call's arguments say of its datagrams. The shim reads them in place, and the collector
 * from copies, for a program that has no shim. */
#pragma once

#include "preload/layout.h"
#include "preload/text.h"

#include <netinet/in.h>
#include <netinet/udp.h>

/* Whether it is a datagram socket with no port, which its first send will give it. */
static inline bool datagrams_lack_port(const DescriptorNote *note)
{
    const struct sockaddr_in *local = (const void *)&note->local.any;
    return note->kind == FD_DATAGRAM &&
           (local->sin_family == AF_INET || local->sin_family == AF_INET6) && !local->sin_port;
}

/* The number under which a trace has a peer's address. */
static inline uint64_t datagrams_address_key(const void *address, uint32_t size)
{
    uint64_t key = 0xcbf29ce484222325;
    for (uint32_t i = 0; i < size; i++)
        key = (key ^ ((const unsigned char *)address)[i]) * 0x100000001b3;
    return key;
}

/* The segment size in a message's control data, or -1. A send has it as UDP_SEGMENT, and a receive
 * as UDP_GRO. Both begin with its 16 bits. */
static inline int datagrams_segment_bytes(const void *control, size_t size)
{
    int found = -1;
    for (size_t at = 0; control && at + CMSG_LEN(sizeof(uint16_t)) <= size;) {
        const char *item = (const char *)control + at;
        struct cmsghdr header;
        bytes_copy(&header, item, sizeof header);
        if (header.cmsg_len < sizeof header || header.cmsg_len > size - at)
            break;
        if (header.cmsg_level == SOL_UDP &&
            (header.cmsg_type == UDP_SEGMENT || header.cmsg_type == UDP_GRO)) {
            uint16_t bytes = 0;
            bytes_copy(&bytes, item + CMSG_LEN(0), sizeof bytes);
            found = bytes;
        }
        at += CMSG_ALIGN(header.cmsg_len);
    }
    return found;
}

/* How many datagrams one message is. `own` is its own segment size or -1, and `usual` is its
 * socket's, which is negative if that is no UDP socket. */
static inline uint32_t datagrams_count(uint64_t bytes, int own, int usual)
{
    const int segment = own >= 0 && usual >= 0 ? own : usual;
    return segment > 0 && bytes > 0 ? (uint32_t)((bytes - 1) / (unsigned)segment + 1) : 1;
}
