/* The system calls that give another result when their thread is woken with no handler to run.
 * The kernel restarts all others as they were, or keeps their deadline itself. */
#pragma once

#include "collector/ptrace/open_file.h"
#include "registers.h"

typedef enum {
    TIMEOUT_NONE,
    TIMEOUT_MILLISECONDS,
    TIMEOUT_TIMESPEC,
    TIMEOUT_RING, /* in io_uring's extended argument */
    /* The descriptor's own. A call that has one of these two waits for that descriptor. */
    TIMEOUT_RECEIVING,
    TIMEOUT_SENDING,
} TimeoutKind;

/* What a call counts, if it can return before it has done all that it would have. */
typedef enum {
    PROGRESS_NONE,
    PROGRESS_BUFFER,   /* bytes of the buffer in arguments 1 and 2 */
    PROGRESS_VECTOR,   /* bytes of the iovecs in arguments 1 and 2 */
    PROGRESS_MESSAGE,  /* bytes of the msghdr in argument 1 */
    PROGRESS_MESSAGES, /* mmsghdrs in arguments 1 and 2 */
    PROGRESS_SENDFILE,
    PROGRESS_SPLICE,
    PROGRESS_RANDOM,
    PROGRESS_EVENTS,
    PROGRESS_SUBMISSIONS,
} ProgressKind;

typedef struct {
    long number;
    TimeoutKind timeout;
    unsigned timeout_position; /* of the timeout, or of the descriptor that has it */
    ProgressKind progress;
    unsigned flags_position; /* of its MSG_ flags, or 0 */
    int timed_out;           /* its result when a descriptor's timeout ends it */
} SyscallRow;

/* One call, as the program made it. */
typedef struct {
    const SyscallRow *row;
    uint64_t arguments[SYSCALL_ARGUMENTS];
    OpenFile file; /* that it waits for, if any */
    bool sends;
    int flags;          /* MSG_ */
    int64_t timeout_us; /* or 0 */
} Syscall;

/* NULL if the call is not one of them. */
const SyscallRow *syscall_row(long number);

Syscall syscall_inspect(const Target *target, const SyscallRow *row,
                        const uint64_t arguments[SYSCALL_ARGUMENTS]);

/* What TIMEOUT_RING's argument points to: three words, with the timespec's address last. */
enum { RING_OPTION_WORDS = 3 };
