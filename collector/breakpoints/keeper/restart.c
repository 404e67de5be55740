#include "collector/breakpoints/keeper/restart.h"

#include <errno.h>
#include <glib.h>
#include <sys/pidfd.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

typedef enum { NO_LIMIT, IN_MILLISECONDS, IN_TIMESPEC, OF_RECEIVING, OF_SENDING } Limit;

/* The calls that signal(7) lists, none of which has done anything when it fails so. */
typedef struct {
    long number;
    Limit limit;
    unsigned position; /* of the limit, or the socket */
    int timed_out;
} Wait;

static const Wait waits[] = {
    {SYS_epoll_wait, IN_MILLISECONDS, 3, 0},
    {SYS_epoll_pwait, IN_MILLISECONDS, 3, 0},
    {SYS_epoll_pwait2, IN_TIMESPEC, 3, 0},
    {SYS_rt_sigtimedwait, IN_TIMESPEC, 2, -EAGAIN},
    {SYS_semop, NO_LIMIT, 0, 0},
    {SYS_semtimedop, IN_TIMESPEC, 3, -EAGAIN},
    {SYS_io_getevents, IN_TIMESPEC, 4, 0},
    {SYS_io_uring_enter, NO_LIMIT, 0, 0},
    {SYS_read, OF_RECEIVING, 0, -EAGAIN},
    {SYS_readv, OF_RECEIVING, 0, -EAGAIN},
    {SYS_preadv2, OF_RECEIVING, 0, -EAGAIN},
    {SYS_splice, NO_LIMIT, 0, 0},
    {SYS_recvfrom, OF_RECEIVING, 0, -EAGAIN},
    {SYS_recvmsg, OF_RECEIVING, 0, -EAGAIN},
    {SYS_recvmmsg, OF_RECEIVING, 0, -EAGAIN},
    {SYS_accept, OF_RECEIVING, 0, -EAGAIN},
    {SYS_accept4, OF_RECEIVING, 0, -EAGAIN},
    {SYS_write, OF_SENDING, 0, -EAGAIN},
    {SYS_writev, OF_SENDING, 0, -EAGAIN},
    {SYS_pwritev2, OF_SENDING, 0, -EAGAIN},
    {SYS_sendto, OF_SENDING, 0, -EAGAIN},
    {SYS_sendmsg, OF_SENDING, 0, -EAGAIN},
    {SYS_sendmmsg, OF_SENDING, 0, -EAGAIN},
    {SYS_sendfile, OF_SENDING, 0, -EAGAIN},
    {SYS_connect, OF_SENDING, 0, -EINPROGRESS},
};

static const Wait *wait_of(const Registers *registers)
{
    for (size_t i = 0; i < G_N_ELEMENTS(waits); i++)
        if (waits[i].number == machine_syscall(registers))
            return &waits[i];
    return NULL;
}

static struct timeval socket_limit(pid_t pid, int fd, int option)
{
    struct timeval limit = {0};
    const int process = pidfd_open(pid, 0), copy = pidfd_getfd(process, fd, 0);
    getsockopt(copy, SOL_SOCKET, option, &limit, &(socklen_t){sizeof limit});
    close(copy);
    close(process);
    return limit;
}

/* 0 if there is none. */
static int64_t limit_us(const Wait *wait, pid_t pid, int memory, const Registers *registers)
{
    const uint64_t argument = machine_syscall_argument(registers, wait->position);
    struct timespec limit = {0};
    if (wait->limit == IN_MILLISECONDS)
        return MAX((int)argument, 0) * INT64_C(1000);
    if (wait->limit == OF_RECEIVING || wait->limit == OF_SENDING) {
        const struct timeval set =
            socket_limit(pid, (int)argument, wait->limit == OF_SENDING ? SO_SNDTIMEO : SO_RCVTIMEO);
        TIMEVAL_TO_TIMESPEC(&set, &limit);
    } else if (wait->limit == NO_LIMIT ||
               pread(memory, &limit, sizeof limit, (off_t)argument) < 0) {
        return 0;
    }
    return MIN(limit.tv_sec, INT32_MAX) * G_USEC_PER_SEC + limit.tv_nsec / 1000;
}

static bool is_same_call(const Restart *restart, const Registers *registers)
{
    return restart->following && restart->pc == machine_pc(registers) &&
           restart->sp == machine_sp(registers);
}

void restart_interrupt(Restart *restart, pid_t tid)
{
    restart->nap = nap_measure(tid);
    ptrace(PTRACE_INTERRUPT, tid, 0, 0);
}

void restart_arrange(Restart *restart, pid_t pid, pid_t tid, int memory)
{
    const Nap nap = restart->nap;
    restart->nap = (Nap){0};
    Registers registers;
    const Wait *wait = machine_get(tid, &registers) && machine_result(&registers) == -EINTR
                           ? wait_of(&registers)
                           : NULL;
    if (!wait)
        return;
    nap_deduct(nap, tid, &registers);
    /* A resumed call starts its time again, so a stream of signals would keep it from ending. */
    const int64_t now_us = g_get_monotonic_time();
    if (!is_same_call(restart, &registers)) {
        const int64_t limit = limit_us(wait, pid, memory, &registers);
        *restart = (Restart){limit > 0,
                             machine_pc(&registers),
                             machine_sp(&registers),
                             limit > 0 ? now_us + limit : 0,
                             {0}};
    }
    const bool is_due = restart->following && now_us >= restart->deadline_us;
    restart->following &= !is_due;
    machine_set_result(&registers, is_due ? wait->timed_out : -ERESTARTNOHAND);
    machine_set(tid, &registers);
}

void restart_follow(Restart *restart, pid_t tid)
{
    Registers registers;
    /* ENOSYS stands in for the result as a call is entered. */
    restart->following =
        machine_get(tid, &registers) && is_same_call(restart, &registers) &&
        (machine_result(&registers) == -ENOSYS || machine_result(&registers) == -EINTR);
}

void restart_cancel(Restart *restart, pid_t tid)
{
    Registers registers;
    restart->following = false;
    if (!machine_get(tid, &registers) || !wait_of(&registers) ||
        (machine_result(&registers) != -EINTR && machine_result(&registers) != -ERESTARTNOHAND))
        return;
    machine_set_result(&registers, -EINTR);
    machine_leave_syscall(&registers);
    machine_set(tid, &registers);
}
