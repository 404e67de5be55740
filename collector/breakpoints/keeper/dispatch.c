#include "collector/breakpoints/keeper/dispatch.h"

#include "collector/breakpoints/keeper/client.h"
#include "collector/breakpoints/keeper/hit.h"
#include "collector/breakpoints/keeper/ignored_signals.h"
#include "collector/breakpoints/keeper/privilege.h"
#include "collector/os/procfs.h"
#include "common/hash_table.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LEADER_POLL_US = 200 };

/* The first stops of children whose parents have yet to report them. */
static GHashTable *early_stops(void)
{
    static GHashTable *statuses;
    if (!statuses)
        statuses = g_hash_table_new(NULL, NULL);
    return statuses;
}

static void end(Task *task, bool died)
{
    client_tell(task, (Report){REPORT_ENDED, .value = died});
    task_free(task);
}

static void detach(Task *task, long signal_number)
{
    /* Debug registers stay set after a detach. */
    if (task->awaited && machine_set_debug_trap(task->tid, 0))
        task->awaited = 0;
    if (ptrace(PTRACE_DETACH, task->tid, 0, signal_number) == 0)
        end(task, false);
}

static void resume(Task *task, long signal_number)
{
    restart_resume(&task->restart, TASK_TARGET(task), (int)signal_number);
    ignored_signals_notice(task, (int)signal_number);
    const bool pauses = !task->has_step_pending && sigtrap_restore_mask(&task->sigtrap, task->tid);
    if (pauses)
        ptrace(PTRACE_INTERRUPT, task->tid, 0, 0);
    const bool follows = task->restart.following || ignored_signals_arrive(task) ||
                         task->stops_to_follow || task->stops_to_hook || task->sigtrap.in_handler;
    if (!task->traps->removed)
        ptrace(follows ? PTRACE_SYSCALL : PTRACE_CONT, task->tid, 0, signal_number);
    else if (pauses || hit_is_pending(task))
        ptrace(PTRACE_CONT, task->tid, 0, signal_number);
    else
        detach(task, signal_number);
}

void dispatch_release(Task *task)
{
    traps_remove(task->traps);
    restart_interrupt(&task->restart, task->tid);
}

static void give_up(Task *task, Trouble trouble)
{
    client_tell(task, (Report){REPORT_TROUBLE, .value = trouble});
    task->traps->removed = true;
}

static void adopt(const Task *parent, Stop first, uint64_t flags)
{
    Report report = {REPORT_BORN, .other = parent->tid};
    if (!WIFSTOPPED(first.status))
        return;
    machine_get(first.tid, &report.registers);
    Traps *traps =
        flags & CLONE_VM ? traps_ref(parent->traps) : traps_fork(parent->traps, first.tid);
    Task *child = task_new(flags & CLONE_THREAD ? parent->pid : first.tid, first.tid, traps);
    sigtrap_inherit(&child->sigtrap, &parent->sigtrap, flags);
    if (flags & CLONE_THREAD)
        child->followed_until_us = parent->followed_until_us;
    client_tell(child, report);
    if (traps->memory < 0) {
        traps_remove_from_within(traps, child->tid);
        give_up(child, TROUBLE_UNREADABLE);
    }
    stops_put_back(first);
}

/* The kind of event depends on the exit signal, and says nothing of what is shared. */
static uint64_t clone_flags(const Task *task, const Registers *registers)
{
    const long number = machine_syscall(registers);
    uint64_t flags = machine_syscall_argument(registers, 0);
    if (number == SYS_clone3 && pread(task->traps->memory, &flags, sizeof flags, (off_t)flags) > 0)
        return flags;
    return number == SYS_clone ? flags : number == SYS_vfork ? CLONE_VM : 0;
}

static void handle_clone(Task *parent)
{
    unsigned long child = 0;
    Registers registers;
    if (ptrace(PTRACE_GETEVENTMSG, parent->tid, 0, &child) != 0 ||
        !machine_get(parent->tid, &registers))
        return;
    const uint64_t flags = clone_flags(parent, &registers);
    void *status = NULL;
    if (g_hash_table_steal_extended(early_stops(), (void *)child, NULL, &status))
        adopt(parent, (Stop){.tid = (pid_t)child, .status = GPOINTER_TO_INT(status)}, flags);
    else if (procfs_thread_lives((pid_t)child))
        adopt(parent, stops_await((pid_t)child), flags);
    resume(parent, 0);
}

/* A parent that is killed as it forks never reports its child, which has the traps all the same. */
static void adopt_orphans(const Task *dead)
{
    HASH_TABLE_FOR_EACH(early_stops(), tid, first) {
        g_autofree char *status = procfs_read("%d/status", GPOINTER_TO_INT(tid));
        const pid_t parent = (pid_t)procfs_field(status, "PPid");
        if (procfs_field(status, "Tgid") == GPOINTER_TO_INT(tid) &&
            (parent == dead->pid || !task_find(parent))) {
            g_hash_table_iter_remove(iterator);
            adopt(dead, (Stop){.tid = GPOINTER_TO_INT(tid), .status = GPOINTER_TO_INT(first)}, 0);
        }
    }
}

/* Whichever thread made the exec now has the process's id. */
static void handle_exec(pid_t pid)
{
    unsigned long former = 0;
    Registers registers;
    if (ptrace(PTRACE_GETEVENTMSG, pid, 0, &former) != 0 || !machine_get(pid, &registers))
        return;
    Task *caller = task_find((pid_t)former);
    const bool released = !caller || caller->traps->removed;
    Sigtrap sigtrap = {0};
    sigtrap_begin_image(&sigtrap, pid, caller ? &caller->sigtrap : NULL);
    if (caller)
        task_free(caller);
    if (task_find(pid))
        task_free(task_find(pid));
    Task *task = task_new(pid, pid, traps_new(pid));
    task->sigtrap = sigtrap;
    if (task->traps->memory < 0)
        give_up(task, TROUBLE_UNREADABLE);
    else if (!machine_is_native(&registers))
        give_up(task, TROUBLE_FOREIGN);
    else if (privilege_restore(pid, task->traps->memory))
        give_up(task, TROUBLE_PRIVILEGED);
    else if (released)
        task->traps->removed = true;
    else
        hit_report_image(task, (pid_t)former);
    if (task->traps->removed && (pid_t)former != pid)
        client_tell(NULL, (Report){REPORT_ENDED, pid, (pid_t)former, .value = true});
    resume(task, 0);
}

static void handle_pause(Task *task, int signal_number)
{
    if (!hit_is_pending(task) && sigtrap_restore_action(&task->sigtrap, task->tid, task->traps, 0))
        return;
    const bool by_job_control = signal_number != SIGTRAP;
    if (by_job_control)
        restart_cancel(&task->restart, TASK_TARGET(task));
    else
        restart_hold(&task->restart, TASK_TARGET(task));
    /* PTRACE_LISTEN and PTRACE_DETACH both leave it stopped. */
    if (by_job_control && !task->traps->removed)
        ptrace(PTRACE_LISTEN, task->tid, 0, 0);
    else
        resume(task, 0);
}

static bool shares_traps(const Task *task)
{
    TASKS_FOR_EACH(other)
        if (other != task && other->traps == task->traps)
            return true;
    return false;
}

/* An untraced exec ends the first thread without telling its tracer, so that one is detached first.
 * Stops are handled meanwhile, which may end any task. */
static void release_others(pid_t pid, pid_t tid)
{
    TASKS_FOR_EACH(other) {
        if (other->pid == pid && other->tid != tid)
            dispatch_release(other);
    }
    for (Stop stop; tid != pid && task_find(pid) && task_find(tid);)
        if (stops_next(&stop))
            dispatch_stop(stop);
        else if (procfs_thread_lives(pid))
            g_usleep(LEADER_POLL_US);
        else
            end(task_find(pid), true);
}

/* Returns whether the thread was detached. */
static bool follow_hooked_call(Task *task)
{
    Registers registers;
    if (!task->stops_to_hook || !machine_get(task->tid, &registers))
        return false;
    const long number = machine_syscall(&registers);
    const bool is_entry = machine_result(&registers) == -ENOSYS;
    const bool is_exec = number == SYS_execve || number == SYS_execveat;
    const bool is_hooked = is_exec || number == SYS_rt_sigaction || number == SYS_rt_sigprocmask;
    task->stops_to_hook = is_hooked && !is_entry ? 0 : task->stops_to_hook - 1;
    if (!is_exec || !is_entry ||
        !privilege_needs_detach(task->tid, task->traps->memory, &registers))
        return false;
    /* A vforked child leaves the traps to its parent. */
    if (!shares_traps(task))
        traps_remove(task->traps);
    client_tell(task, (Report){REPORT_TROUBLE, .value = TROUBLE_LAUNCHING});
    const pid_t tid = task->tid;
    release_others(task->pid, tid);
    if (task_find(tid))
        detach(task_find(tid), 0);
    return true;
}

static void handle_syscall(Task *task)
{
    restart_follow(&task->restart, TASK_TARGET(task), ignored_signals_arrive(task));
    sigtrap_follow(&task->sigtrap, task->tid, task->traps->memory);
    hit_follow_handler(task);
    if (follow_hooked_call(task))
        return;
    if (!task->traps->removed) {
        resume(task, 0);
        return;
    }
    /* Detaching here would interrupt the call, with nobody left to resume it. */
    ptrace(PTRACE_INTERRUPT, task->tid, 0, 0);
    ptrace(PTRACE_CONT, task->tid, 0, 0);
}

static void handle_signal(Task *task, Stop stop)
{
    const int number = stop_signal(stop);
    const HitOutcome outcome = number == SIGTRAP ? hit_handle(task, stop) : HIT_FOREIGN;
    if (outcome == HIT_FOREIGN || outcome == HIT_IGNORED)
        restart_hold(&task->restart, TASK_TARGET(task));
    /* Timed before it resumes, as the thread may then take the keeper's processor. */
    if (outcome == HIT_PASSED && stop.heard_us) {
        task->held_from_us = stop.heard_us;
        task->held_until_us = (uint64_t)g_get_monotonic_time();
    }
    if (outcome != HIT_OVERTAKEN)
        resume(task, outcome == HIT_FOREIGN ? number : 0);
}

void dispatch_stop(Stop stop)
{
    Task *task = task_find(stop.tid);
    const int event = stop_event(stop);
    if (event == PTRACE_EVENT_EXEC) {
        handle_exec(stop.tid);
    } else if (!task && WIFSTOPPED(stop.status)) {
        g_hash_table_insert(early_stops(), GINT_TO_POINTER(stop.tid), GINT_TO_POINTER(stop.status));
    } else if (!task) {
        g_hash_table_remove(early_stops(), GINT_TO_POINTER(stop.tid));
    } else if (!WIFSTOPPED(stop.status)) {
        if (task->tid == task->pid)
            adopt_orphans(task);
        end(task, true);
    } else if (event == PTRACE_EVENT_STOP) {
        handle_pause(task, WSTOPSIG(stop.status));
    } else if (event) {
        handle_clone(task);
    } else if (stop_signal(stop) == SIGNAL_OF_SYSCALL) {
        handle_syscall(task);
    } else {
        handle_signal(task, stop);
    }
}
