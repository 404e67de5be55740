/* One end of the byte stream that ssh carries, in GLib's default main context. A message is a line
 * of JSON, a heartbeat is an empty line, and a file follows the message that gives its size. No
 * call blocks, so a peer that is cut off delays no other. */
#pragma once

#include "collector/hosts/protocol.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Channel Channel;

typedef enum { CHANNEL_CLOSED, CHANNEL_SILENT, CHANNEL_GARBLED, CHANNEL_FILE_FAILED } ChannelEnd;

/* These may stop the channel, but not free it. */
typedef struct {
    void (*message)(void *context, json_t *message);
    void (*file_part)(void *context, const char *bytes, size_t size, bool is_last);
    void (*heard)(void *context); /* of any bytes; may be NULL */
    void (*ended)(void *context, ChannelEnd why);
} ChannelHandlers;

/* Borrows the descriptors, which may be the same. Until channel_set_lease(), the channel lives for
 * DEFAULT_LEASE_S, and skips lines that are no messages: a login script may print anything. */
Channel *channel_new(int input, int output, const ChannelHandlers *handlers, void *context);
void channel_free(Channel *channel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Channel, channel_free)

void channel_set_lease(Channel *channel, json_int_t lease_ms);
double channel_lease_s(const Channel *channel);

void channel_send(Channel *channel, const json_t *message);
/* Takes the descriptor. One file can be under way at a time. */
void channel_send_file(Channel *channel, int fd, uint64_t size);
bool channel_has_output(const Channel *channel);

/* For the handler of a message that a file follows. */
void channel_expect_file(Channel *channel, uint64_t size);

/* Handles all that has arrived. */
void channel_drain(Channel *channel);

/* No handler is called after this, and nothing is sent. */
void channel_stop(Channel *channel);
