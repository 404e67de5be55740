/* What each descriptor is. One is looked at when it is first used, and forgotten when closed; a
 * forked child starts knowing none. All but the forgetting need a thread that has joined. */
#pragma once

#include "preload/state.h"

#pragma GCC visibility push(hidden)

typedef struct {
    uint64_t handle;
    DescriptorKind kind;
    bool accepted; /* it came from accept, as far as can be told */
} Descriptor;

/* What the caller knows and the kernel may not say. */
typedef struct {
    DescriptorKind kind;
    const int *peer_fd;
    const void *remote; /* a connection that is still being made */
    uint32_t remote_size;
    bool accepted;
    bool is_found; /* the call that made it was not seen */
} DescriptorHint;

Descriptor descriptor_get(int fd);

/* For a descriptor that a call has just made. */
Descriptor descriptor_opened(int fd, DescriptorHint hint);

/* For one whose endpoints a call has changed. */
void descriptor_changed(int fd, DescriptorHint hint);

/* Whether it has been looked at, and is a stream socket. */
bool descriptor_is_known_stream(int fd);

/* Whether it is a datagram socket with no port, which its first send will give it. */
bool descriptor_is_unbound(int fd);

/* Its UDP_SEGMENT option, by a system call; negative if it is no UDP socket. */
int descriptor_segment_bytes(int fd);

/* Whether any socket may have that option. Until one does, no send pays for asking. */
bool descriptors_may_segment(void);
void descriptors_expect_segments(void);

/* False if a seccomp filter forbids looking at it. */
bool descriptor_is_visible(int fd);

void descriptors_forget(unsigned first, unsigned last);

INLINE uint32_t descriptor_group(DescriptorKind kind)
{
    return kind >= FD_PIPE ? WATCH_SOCKET : WATCH_FILE;
}

#pragma GCC visibility pop
