#include "collector/ptrace/syscalls.h"

#include <errno.h>
#include <glib.h>
#include <linux/io_uring.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

/* None of these has done anything when it fails with EINTR. */
static const SyscallRow rows[] = {
    {SYS_epoll_wait, TIMEOUT_MILLISECONDS, 3, PROGRESS_NONE, 0, 0},
    {SYS_epoll_pwait, TIMEOUT_MILLISECONDS, 3, PROGRESS_NONE, 0, 0},
    {SYS_epoll_pwait2, TIMEOUT_TIMESPEC, 3, PROGRESS_NONE, 0, 0},
    {SYS_rt_sigtimedwait, TIMEOUT_TIMESPEC, 2, PROGRESS_NONE, 0, 0},
    {SYS_semop, TIMEOUT_NONE, 0, PROGRESS_NONE, 0, 0},
    {SYS_semtimedop, TIMEOUT_TIMESPEC, 3, PROGRESS_NONE, 0, 0},
    {SYS_io_getevents, TIMEOUT_TIMESPEC, 4, PROGRESS_EVENTS, 0, 0},
    {SYS_io_pgetevents, TIMEOUT_TIMESPEC, 4, PROGRESS_EVENTS, 0, 0},
    {SYS_io_uring_enter, TIMEOUT_RING, 4, PROGRESS_SUBMISSIONS, 0, 0},
    {SYS_getrandom, TIMEOUT_NONE, 0, PROGRESS_RANDOM, 0, 0},
    {SYS_read, TIMEOUT_RECEIVING, 0, PROGRESS_BUFFER, 0, -EAGAIN},
    {SYS_readv, TIMEOUT_RECEIVING, 0, PROGRESS_VECTOR, 0, -EAGAIN},
    {SYS_preadv2, TIMEOUT_RECEIVING, 0, PROGRESS_VECTOR, 0, -EAGAIN},
    {SYS_recvfrom, TIMEOUT_RECEIVING, 0, PROGRESS_BUFFER, 3, -EAGAIN},
    {SYS_recvmsg, TIMEOUT_RECEIVING, 0, PROGRESS_MESSAGE, 2, -EAGAIN},
    {SYS_recvmmsg, TIMEOUT_RECEIVING, 0, PROGRESS_MESSAGES, 3, -EAGAIN},
    {SYS_accept, TIMEOUT_RECEIVING, 0, PROGRESS_NONE, 0, -EAGAIN},
    {SYS_accept4, TIMEOUT_RECEIVING, 0, PROGRESS_NONE, 0, -EAGAIN},
    {SYS_write, TIMEOUT_SENDING, 0, PROGRESS_BUFFER, 0, -EAGAIN},
    {SYS_writev, TIMEOUT_SENDING, 0, PROGRESS_VECTOR, 0, -EAGAIN},
    {SYS_pwritev2, TIMEOUT_SENDING, 0, PROGRESS_VECTOR, 0, -EAGAIN},
    {SYS_sendto, TIMEOUT_SENDING, 0, PROGRESS_BUFFER, 3, -EAGAIN},
    {SYS_sendmsg, TIMEOUT_SENDING, 0, PROGRESS_MESSAGE, 2, -EAGAIN},
    {SYS_sendmmsg, TIMEOUT_SENDING, 0, PROGRESS_MESSAGES, 3, -EAGAIN},
    {SYS_sendfile, TIMEOUT_SENDING, 0, PROGRESS_SENDFILE, 0, -EAGAIN},
    {SYS_splice, TIMEOUT_SENDING, 2, PROGRESS_SPLICE, 0, -EAGAIN},
    {SYS_connect, TIMEOUT_SENDING, 0, PROGRESS_NONE, 0, -EINPROGRESS},
};

const SyscallRow *syscall_row(long number)
{
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        if (rows[i].number == number)
            return &rows[i];
    return NULL;
}

static int64_t timespec_us(const Target *target, uint64_t address)
{
    struct timespec time;
    if (!address || !target_read(target, address, &time, sizeof time) || time.tv_sec < 0)
        return 0;
    return MIN(time.tv_sec, INT32_MAX) * G_USEC_PER_SEC + (time.tv_nsec + 999) / 1000;
}

/* Later flags make the timeout absolute, or put it in the ring's own memory. */
static int64_t ring_timeout_us(const Target *target, const Syscall *call)
{
    enum { EARLIER_FLAGS = 0x1f, NO_IOWAIT = 0x80 };
    const uint32_t flags = (uint32_t)call->arguments[3];
    uint64_t options[RING_OPTION_WORDS];
    return flags & IORING_ENTER_EXT_ARG && !(flags & ~(uint32_t)(EARLIER_FLAGS | NO_IOWAIT)) &&
                   target_read(target, call->arguments[4], options, sizeof options)
               ? timespec_us(target, options[RING_OPTION_WORDS - 1])
               : 0;
}

static void find_file(const Target *target, Syscall *call, int fd)
{
    const long number = call->row->number;
    call->sends = call->row->timeout == TIMEOUT_SENDING;
    call->file = file_inspect(target, fd, call->sends);
    /* A splice waits for the end that is not a pipe. */
    if (number == SYS_splice && call->file.kind == FILE_PIPE) {
        call->sends = false;
        call->file = file_inspect(target, (int)call->arguments[0], false);
    }
    if (call->flags & MSG_DONTWAIT ||
        ((number == SYS_preadv2 || number == SYS_pwritev2) && call->arguments[5] & RWF_NOWAIT))
        call->file.blocks = false;
    call->timeout_us = call->file.timeout_us;
}

Syscall syscall_inspect(const Target *target, const SyscallRow *row,
                        const uint64_t arguments[SYSCALL_ARGUMENTS])
{
    Syscall call = {row, .flags = row->flags_position ? (int)arguments[row->flags_position] : 0};
    memcpy(call.arguments, arguments, sizeof call.arguments);
    const uint64_t argument = arguments[row->timeout_position];
    if (row->timeout == TIMEOUT_MILLISECONDS)
        call.timeout_us = MAX((int)argument, 0) * G_TIME_SPAN_MILLISECOND;
    else if (row->timeout == TIMEOUT_TIMESPEC)
        call.timeout_us = timespec_us(target, argument);
    else if (row->timeout == TIMEOUT_RING)
        call.timeout_us = ring_timeout_us(target, &call);
    else if (row->timeout != TIMEOUT_NONE)
        find_file(target, &call, (int)argument);
    return call;
}
