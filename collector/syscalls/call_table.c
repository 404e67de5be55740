#include "collector/syscalls/call_table.h"

#include "preload/decode.h"

#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>

typedef struct {
    RowId row; /* 0 if it is none, since no system call is that row's mutex */
    CallAction action;
    uint8_t output_at, output_offset;
} SystemCall;

#define SAME(name, ...) [SYS_##name] = {ID_##name, .action = __VA_ARGS__}
#define AS(name, id, ...) [SYS_##name] = {ID_##id, .action = __VA_ARGS__}

// clang-format off
static const SystemCall table[CALL_NUMBERS] = {
    SAME(read, ACTION_TRANSFER), SAME(write, ACTION_TRANSFER),
    SAME(pread64, ACTION_NONE), SAME(pwrite64, ACTION_NONE),
    SAME(readv, ACTION_WRITEV), SAME(writev, ACTION_WRITEV),
    SAME(preadv, ACTION_NONE), SAME(pwritev, ACTION_NONE),
    SAME(preadv2, ACTION_WRITEV), SAME(pwritev2, ACTION_WRITEV),
    SAME(recvfrom, ACTION_SENDTO), SAME(sendto, ACTION_SENDTO),
    SAME(recvmsg, ACTION_SENDMSG), SAME(sendmsg, ACTION_SENDMSG),
    SAME(recvmmsg, ACTION_SENDMMSG), SAME(sendmmsg, ACTION_SENDMMSG),
    SAME(sendfile, ACTION_NONE), SAME(splice, ACTION_NONE), SAME(tee, ACTION_NONE),
    SAME(copy_file_range, ACTION_NONE),

    SAME(socket, ACTION_OPEN), SAME(accept, ACTION_OPEN), SAME(accept4, ACTION_OPEN),
    SAME(eventfd, ACTION_OPEN), AS(eventfd2, eventfd, ACTION_OPEN),
    SAME(epoll_create, ACTION_OPEN), SAME(epoll_create1, ACTION_OPEN),
    SAME(open, ACTION_OPEN), SAME(openat, ACTION_OPEN), SAME(openat2, ACTION_OPEN),
    SAME(creat, ACTION_OPEN),
    SAME(dup, ACTION_OPEN), SAME(dup2, ACTION_OPEN), SAME(dup3, ACTION_OPEN),
    SAME(socketpair, ACTION_PAIR, 4), SAME(pipe, ACTION_PAIR, 1), SAME(pipe2, ACTION_PAIR, 1),
    SAME(bind, ACTION_CHANGE), SAME(listen, ACTION_CHANGE), SAME(connect, ACTION_CHANGE),
    SAME(shutdown, ACTION_NONE), SAME(close, ACTION_CLOSE),

    SAME(poll, ACTION_NONE), SAME(ppoll, ACTION_NONE),
    SAME(select, ACTION_NONE), AS(pselect6, pselect, ACTION_NONE),
    SAME(epoll_wait, ACTION_NONE), SAME(epoll_pwait, ACTION_NONE), SAME(epoll_pwait2, ACTION_NONE),

    AS(futex, syscall, ACTION_NONE),
    SAME(nanosleep, ACTION_NONE), SAME(clock_nanosleep, ACTION_NONE),
    SAME(fsync, ACTION_NONE), SAME(fdatasync, ACTION_NONE), SAME(sync_file_range, ACTION_NONE),
    SAME(syncfs, ACTION_NONE), SAME(msync, ACTION_NONE), SAME(sync, ACTION_NONE),

    SAME(fork, ACTION_NONE), SAME(vfork, ACTION_NONE),
    AS(clone, pthread_create, ACTION_NONE), AS(clone3, pthread_create, ACTION_CLONE3),
    AS(exit, pthread_exit, ACTION_NONE), SAME(execve, ACTION_NONE), SAME(execveat, ACTION_NONE),
    SAME(wait4, ACTION_STATUS, 2), SAME(waitid, ACTION_STATUS, 3, offsetof(siginfo_t, si_pid)),

    [SYS_mmap] = {.action = ACTION_MAP},
    [SYS_restart_syscall] = {.action = ACTION_NONE},
    [SYS_io_uring_setup] = {.action = ACTION_NONE},
};
// clang-format on

static uint8_t descriptor_position(const BoundaryRow *row)
{
    return form_has_descriptor(row->form)
               ? (uint8_t)(1 + ((uint16_t)row->detail >> DESCRIPTOR_SHIFT))
               : 0;
}

static void plan_boundary(CallPlan *plan, const BoundaryRow *row, uint32_t groups)
{
    const RowId source = row->form == FORM_relay ? row->detail >> RECEIVER_SHIFT : 0;
    const uint32_t watched = row->groups & groups;
    plan->descriptor_at = descriptor_position(row);
    plan->source_at = source ? descriptor_position(boundaries_row(source)) : 0;
    plan->on_sockets = (row->groups == WATCH_IO ? watched & WATCH_SOCKET : watched) != 0;
    plan->on_files = (row->groups == WATCH_IO ? watched & WATCH_FILE : watched) != 0;
    plan->receives = row->role == ROLE_RECEIVE;
    if (!watched)
        plan->action = ACTION_IGNORE;
}

void call_table_plan(WatchSettings *settings, uint32_t groups)
{
    for (size_t number = 0; number < CALL_NUMBERS; number++) {
        const SystemCall *call = &table[number];
        CallPlan *plan = &settings->plans[number];
        *plan = (CallPlan){(uint8_t)call->action, .output_at = call->output_at,
                           .output_offset = call->output_offset};
        if (call->row)
            plan_boundary(plan, boundaries_row(call->row), groups);
    }
}

const BoundaryRow *call_table_row(const EntryRecord *entry)
{
    uint64_t arguments[KERNEL_ARGUMENTS];
    kernel_registers_arguments(&entry->registers, arguments);
    RowId id = entry->registers.number < CALL_NUMBERS ? table[entry->registers.number].row : 0;
    if (id == ID_syscall)
        id = decode_futex_row(arguments[1]);
    else if (id == ID_pthread_create && !(entry->clone_flags & CLONE_THREAD))
        id = entry->clone_flags & CLONE_VFORK ? ID_vfork : ID_fork;
    return id ? boundaries_row(id) : NULL;
}
