/* What a thread's descriptor leads to, as far as that decides how long a transfer on it blocks. */
#pragma once

#include "collector/ptrace/target.h"

typedef enum {
    FILE_OTHER,
    FILE_REGULAR,
    FILE_GENERATOR, /* such as /dev/zero and /dev/urandom */
    FILE_PIPE,
    FILE_TERMINAL,
    FILE_STREAM,
    FILE_DATAGRAM,
} OpenFileKind;

typedef struct {
    OpenFileKind kind;
    int fd;      /* the thread's */
    bool blocks; /* it lacks O_NONBLOCK */
    bool is_unix;
    int64_t timeout_us;    /* or 0 */
    uint64_t low_water;    /* for which a read waits: SO_RCVLOWAT or VMIN */
    uint64_t size, offset; /* of a regular file */
} OpenFile;

/* Returns our own descriptor for the same open file, or -1. */
int file_copy(const Target *target, int fd);

/* `for_sending` chooses the timeout. What cannot be learned is left 0. */
OpenFile file_inspect(const Target *target, int fd, bool for_sending);

/* Only for a thread that is stopped. This takes the pipe's lock, which a splice holds while it
 * waits for its other end, and so perhaps for a thread that waits for the tracer. */
uint64_t file_bytes_in_pipe(const Target *target, const OpenFile *file);

bool file_is_socket(const OpenFile *file);

/* An interrupted recvmmsg leaves its error in the socket, for the next call to fail with. */
void file_clear_error(const Target *target, const OpenFile *file);
