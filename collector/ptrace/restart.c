#include "collector/ptrace/restart.h"

#include "collector/os/procfs.h"
#include "collector/ptrace/partial.h"
#include "collector/ptrace/seccomp.h"
#include "collector/ptrace/stub.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

/* The row of the call that a thread sleeps in, or NULL. */
static const SyscallRow *find_sleeping_call(pid_t tid, uint64_t arguments[SYSCALL_ARGUMENTS],
                                            uint64_t *sp)
{
    g_autofree char *text = procfs_read("%d/syscall", tid);
    if (!text || !g_ascii_isdigit(*text))
        return NULL;
    char *rest = NULL;
    const long number = g_ascii_strtoll(text, &rest, 10);
    for (unsigned i = 0; i < SYSCALL_ARGUMENTS; i++)
        arguments[i] = g_ascii_strtoull(rest, &rest, 16);
    *sp = g_ascii_strtoull(rest, NULL, 16);
    return syscall_row(number);
}

static int64_t count_switches(pid_t tid)
{
    g_autofree char *status = procfs_read("%d/status", tid);
    return procfs_field(status, "voluntary_ctxt_switches");
}

static ControlBuffer read_control(pid_t tid, uint64_t address)
{
    struct msghdr message = {0};
    procfs_read_memory(tid, address, &message, sizeof message);
    return (ControlBuffer){
        address, (uint64_t)message.msg_control,
        message.msg_control ? (uint32_t)MIN(message.msg_controllen, INT32_MAX) : 0, 0};
}

static void note_control(Restart *restart, pid_t tid, const SyscallRow *row, uint64_t message)
{
    if (!row || row->number != SYS_recvmsg)
        return;
    const int64_t switches = count_switches(tid);
    restart->control = read_control(tid, message);
    restart->control.switches = switches;
}

/* A thread that seemed asleep may just have been woken by a signal. Its call has then overwritten
 * the size, and only an earlier note has it. */
static void note_sleeper_control(Restart *restart, pid_t tid, const SyscallRow *row,
                                 uint64_t message)
{
    const ControlBuffer earlier = restart->control;
    note_control(restart, tid, row, message);
    if (!restart->control.bytes)
        restart->control = earlier;
}

/* Returns the noted size if it is that of the stopped thread's call, and else 0. */
static uint32_t noted_control_bytes(const Restart *before, pid_t tid, const Registers *registers)
{
    const ControlBuffer *noted = &before->control;
    return noted->bytes && machine_syscall(registers) == SYS_recvmsg &&
                   machine_syscall_argument(registers, 1) == noted->message &&
                   read_control(tid, noted->message).buffer == noted->buffer &&
                   (before->entered_us || count_switches(tid) == noted->switches + 1)
               ? noted->bytes
               : 0;
}

void restart_interrupt(Restart *restart, pid_t tid)
{
    uint64_t arguments[SYSCALL_ARGUMENTS] = {0}, sp = 0;
    const SyscallRow *row = find_sleeping_call(tid, arguments, &sp);
    note_sleeper_control(restart, tid, row, arguments[1]);
    restart->sleep = row ? sleep_measure(tid) : (Sleep){0};
    ptrace(PTRACE_INTERRUPT, tid, 0, 0);
}

static bool is_changed_by_waking(const Syscall *call)
{
    const OpenFileKind kind = call->file.kind;
    if (call->row->timeout != TIMEOUT_RECEIVING && call->row->timeout != TIMEOUT_SENDING)
        return true;
    if (call->sends)
        return file_is_socket(&call->file) || kind == FILE_PIPE || kind == FILE_TERMINAL;
    /* Not every recvmsg can be finished, so it is not interrupted. */
    return file_is_socket(&call->file) &&
           (call->flags & MSG_WAITALL ? call->row->number != SYS_recvmsg : call->timeout_us > 0);
}

void restart_anticipate(Restart *restart, const Target *target)
{
    uint64_t arguments[SYSCALL_ARGUMENTS], sp = 0;
    const SyscallRow *row =
        restart->following ? NULL : find_sleeping_call(target->tid, arguments, &sp);
    if (!row)
        return;
    note_sleeper_control(restart, target->tid, row, arguments[1]);
    const Syscall call = syscall_inspect(target, row, arguments);
    /* This stop must not be what changes the call. Under a filter the stub may not poll. */
    if (is_changed_by_waking(&call) &&
        (call.file.kind == FILE_OTHER || !procfs_has_own_seccomp_filter(target->tid)) &&
        stub_find_room(target, restart->thread_pointer, sp))
        restart_interrupt(restart, target->tid);
}

static Syscall inspect(const Target *target, const SyscallRow *row, const Registers *registers)
{
    uint64_t arguments[SYSCALL_ARGUMENTS];
    for (unsigned i = 0; i < SYSCALL_ARGUMENTS; i++)
        arguments[i] = machine_syscall_argument(registers, i);
    return syscall_inspect(target, row, arguments);
}

/* Whether the timeout starts again whenever something has been moved. */
static bool is_timed_by_part(const Syscall *call)
{
    return call->row->progress == PROGRESS_MESSAGES || call->row->progress == PROGRESS_SENDFILE ||
           call->row->progress == PROGRESS_SPLICE || call->file.kind == FILE_TERMINAL ||
           call->sends;
}

/* Takes a thread out of the stub. False if it is there, and must stay for the moment. */
static bool return_to_call(Restart *restart, const Target *target, Registers *registers)
{
    Continuation continuation;
    /* It may have been stopped again on its way back into the step. */
    Registers inside = *registers;
    machine_undo_restart(&inside);
    if (!stub_find(target, &inside, &continuation))
        return true;
    *registers = inside;
    restart->following = true;
    const bool has_progressed = machine_result(registers) > 0 || continuation.step > 1;
    if (!stub_leave(target, registers, &continuation))
        return false;
    restart->control_bytes = continuation.control_bytes;
    const SyscallRow *row = syscall_row(machine_syscall(registers));
    if (!row)
        return false;
    const Syscall call = inspect(target, row, registers);
    if (!has_progressed || !is_timed_by_part(&call))
        restart->deadline_us = continuation.deadline_us;
    return true;
}

/* The kernel resumes a sleep by restart_syscall, which a filter may punish although the program
 * never asked for it. Such a call is made afresh instead. */
static void avoid_forbidden_restart(pid_t tid, Registers *registers)
{
    if (machine_syscall(registers) < 0 || machine_result(registers) != -ERESTART_RESTARTBLOCK ||
        !seccomp_may_read_filters() ||
        seccomp_allows(tid, SYS_restart_syscall, (uint64_t[SYSCALL_ARGUMENTS]){0}))
        return;
    machine_set_result(registers, -ERESTARTNOHAND);
    machine_set(tid, registers);
}

void restart_hold(Restart *restart, const Target *target)
{
    if (restart->is_held)
        return;
    const Restart before = *restart;
    *restart = (Restart){.is_held = true};
    Registers registers;
    if (!machine_get(target->tid, &registers) || !return_to_call(restart, target, &registers))
        return;
    avoid_forbidden_restart(target->tid, &registers);
    const SyscallRow *row = syscall_row(machine_syscall(&registers));
    if (!row)
        return;
    if (machine_result(&registers) == -EINTR) {
        machine_set_result(&registers, -ERESTARTNOHAND);
        machine_set(target->tid, &registers);
    }
    restart->following = machine_will_restart(&registers);
    if (machine_result(&registers) == -ERESTARTSYS)
        restart->first_entered_us = before.first_entered_us;
    restart->is_unfinished =
        machine_result(&registers) == -ERESTARTNOHAND || partial_is_possible(row, &registers);
    if (!restart->is_unfinished)
        return;
    restart->began_us = before.entered_us ?: sleep_start_us(before.sleep, target->tid);
    if (!restart->control_bytes)
        restart->control_bytes = noted_control_bytes(&before, target->tid, &registers);
}

/* A descriptor's timeout cannot be shortened for one call, so poll does the waiting. False if the
 * kernel can simply restart the call. */
static bool add_wait_steps(Chain *chain)
{
    const Syscall *call = chain->call;
    if (!chain->continuation.deadline_us)
        return false;
    if (call->file.kind != FILE_OTHER) {
        const bool awaits_backlog = call->row->number == SYS_connect && call->file.is_unix;
        chain->continuation.result = awaits_backlog ? -EAGAIN : call->row->timed_out;
        /* poll cannot wait for room in a listener's backlog. */
        ContinuationStep *poll = awaits_backlog ? NULL : chain_add_poll(chain);
        if (poll)
            poll->returns = RETURNS_ERROR;
    }
    chain_add_call(chain, 0)->returns = RETURNS_ANY;
    return true;
}

static void end_call(const Target *target, Registers *registers, int64_t result)
{
    machine_set_result(registers, result);
    machine_leave_syscall(registers);
    machine_set(target->tid, registers);
}

/* Returns whether the call goes on. */
static bool continue_call(const Restart *restart, const Target *target, Registers *registers)
{
    const SyscallRow *row = syscall_row(machine_syscall(registers));
    if (!row)
        return false;
    const Syscall call = inspect(target, row, registers);
    const int64_t result = machine_result(registers);
    const int64_t deadline_us = restart->deadline_us
                                    ?: call.timeout_us ? restart->began_us + call.timeout_us
                                                       : 0;
    Chain chain = chain_begin(target, &call, registers, deadline_us);
    if (result > 0)
        chain.continuation.control_bytes = restart->control_bytes;
    if (result < 0 ? !add_wait_steps(&chain) : !partial_add_steps(&chain, (uint64_t)result))
        return result < 0;
    /* Without poll the descriptor's whole timeout starts again, so a stream of signals would keep
     * the call from ending. */
    if (call.file.timeout_us && chain.continuation.steps[0].number != SYS_poll &&
        g_get_monotonic_time() >= deadline_us) {
        end_call(target, registers, chain.continuation.result);
        return false;
    }
    chain_end(&chain);
    return stub_enter(target, registers, &chain.continuation, chain.address) || result < 0;
}

/* The kernel restarts a terminal's read with the whole of VTIME, so a stream of signals would keep
 * it from ending. poll cannot do the waiting, as a handler with SA_RESTART would make that fail. */
static void end_overdue_terminal_read(Restart *restart, const Target *target, Registers *registers)
{
    const SyscallRow *row = syscall_row(machine_syscall(registers));
    if (!row || row->timeout != TIMEOUT_RECEIVING || machine_result(registers) != -ERESTARTSYS)
        return;
    const Syscall call = inspect(target, row, registers);
    if (call.file.kind != FILE_TERMINAL || !call.timeout_us || call.file.low_water ||
        g_get_monotonic_time() < restart->first_entered_us + call.timeout_us)
        return;
    end_call(target, registers, 0);
    restart->following = false;
}

void restart_resume(Restart *restart, const Target *target, int signal_number)
{
    Registers registers;
    if (!restart->thread_pointer && machine_get(target->tid, &registers))
        restart->thread_pointer = machine_thread_pointer(&registers);
    if (restart->is_held && (restart->is_unfinished || restart->following) && signal_number &&
        procfs_has_signal(target->tid, "SigCgt", signal_number))
        restart->following = false;
    else if (restart->is_unfinished && machine_get(target->tid, &registers))
        restart->following = continue_call(restart, target, &registers);
    else if (restart->is_held && restart->first_entered_us && machine_get(target->tid, &registers))
        end_overdue_terminal_read(restart, target, &registers);
    if (!restart->following && restart->is_held)
        restart->first_entered_us = 0;
    restart->is_held = restart->is_unfinished = false;
}

void restart_cancel(Restart *restart, const Target *target)
{
    Registers registers;
    restart_hold(restart, target);
    if (restart->is_unfinished && machine_get(target->tid, &registers))
        end_call(target, &registers,
                 machine_result(&registers) < 0 ? -EINTR : machine_result(&registers));
    /* While it is stopped, restart_anticipate() would take it for asleep. */
    *restart = (Restart){.following = true};
}

/* Most reads return less than they ask for, and it takes a while to look at their descriptors. */
static bool may_be_cut_short(const SyscallRow *row, const Registers *registers)
{
    const bool waits_for_all =
        row->timeout != TIMEOUT_RECEIVING || row->progress == PROGRESS_MESSAGES ||
        (row->flags_position &&
         machine_syscall_argument(registers, row->flags_position) & MSG_WAITALL);
    return waits_for_all && machine_result(registers) > 0 && partial_is_possible(row, registers);
}

void restart_follow(Restart *restart, const Target *target, bool every_call)
{
    Registers registers;
    if (!(restart->following || every_call) || !machine_get(target->tid, &registers))
        return;
    const int64_t result = machine_result(&registers);
    /* ENOSYS stands in for the result as a call is entered. */
    if (result == -ENOSYS) {
        restart->following = true;
        restart->entered_us = g_get_monotonic_time();
        restart->first_entered_us = restart->first_entered_us ?: restart->entered_us;
        note_control(restart, target->tid, syscall_row(machine_syscall(&registers)),
                     machine_syscall_argument(&registers, 1));
        return;
    }
    Continuation continuation;
    const SyscallRow *row = syscall_row(machine_syscall(&registers));
    const bool is_in_stub = stub_find(target, &registers, &continuation);
    const bool is_interrupted = result == -EINTR || machine_will_restart(&registers);
    /* A step with a timeout may be short because that has passed. */
    const bool may_be_short =
        row && may_be_cut_short(row, &registers) && !(is_in_stub && continuation.deadline_us);
    const bool pauses = (is_in_stub || row) && (is_interrupted || may_be_short);
    restart->following = is_in_stub;
    if (!pauses || result != -ERESTARTSYS)
        restart->first_entered_us = 0;
    if (pauses)
        ptrace(PTRACE_INTERRUPT, target->tid, 0, 0);
    if (!pauses || is_in_stub)
        restart->entered_us = 0;
}
