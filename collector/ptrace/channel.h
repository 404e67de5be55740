/* What a thread's descriptor leads to, as far as that decides how long a transfer on it blocks. */
#pragma once

#include "collector/ptrace/target.h"

typedef enum {
    CHANNEL_OTHER,
    CHANNEL_FILE,
    CHANNEL_GENERATOR, /* such as /dev/zero and /dev/urandom */
    CHANNEL_PIPE,
    CHANNEL_TERMINAL,
    CHANNEL_STREAM,
    CHANNEL_DATAGRAM,
} ChannelKind;

typedef struct {
    ChannelKind kind;
    int fd;      /* the thread's */
    bool blocks; /* it lacks O_NONBLOCK */
    bool is_unix;
    int64_t timeout_us;    /* or 0 */
    uint64_t least_read;   /* for which a read waits: SO_RCVLOWAT or VMIN */
    uint64_t size, offset; /* of a file; for a pipe, `size` is what it holds */
} Channel;

/* `for_sending` chooses the timeout. What cannot be learned is left 0. */
Channel channel_inspect(const Target *target, int fd, bool for_sending);

bool channel_is_socket(const Channel *channel);

/* An interrupted recvmmsg leaves its error in the socket, for the next call to fail with. */
void channel_clear_error(const Target *target, const Channel *channel);
