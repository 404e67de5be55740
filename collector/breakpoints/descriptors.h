/* What the descriptors of a process without the shim are, as seen from outside. */
#pragma once

#include "collector/breakpoints/watched.h"

/* WATCH_SOCKET or WATCH_FILE. */
uint32_t descriptors_group(const WatchedThread *thread, int fd);

bool descriptors_is_read_only(const WatchedThread *thread, int fd);

/* These two are of a descriptor that has been described. */
bool descriptors_is_stream(const WatchedThread *thread, int fd);
bool descriptors_is_datagram(const WatchedThread *thread, int fd);
bool descriptors_lacks_port(const WatchedThread *thread, int fd);

/* Its UDP_SEGMENT option; negative if it is no UDP socket. */
int descriptors_segment_bytes(const WatchedThread *thread, int fd);

typedef enum { DESCRIPTOR_USED, DESCRIPTOR_CHANGED, DESCRIPTOR_OPENED } DescriptorEvent;

/* Its handle. It is described in the trace unless that has been done. `peer_fd` may be -1. */
uint64_t descriptors_handle(WatchedThread *thread, int fd, DescriptorEvent event, int peer_fd);
