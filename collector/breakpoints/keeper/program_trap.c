#include "collector/breakpoints/keeper/program_trap.h"

#include "collector/os/procfs.h"
#include "collector/ptrace/stops.h"

#include <sys/syscall.h>

enum { POLL_US = 50 };

static bool is_running(pid_t tid)
{
    g_autofree char *status = procfs_read("%d/status", tid);
    return status && strstr(status, "\nState:\tR");
}

static bool is_setting_action(pid_t tid)
{
    Registers registers;
    return machine_get(tid, &registers) && machine_syscall(&registers) == SYS_rt_sigaction &&
           (int)machine_syscall_argument(&registers, 0) == SIGTRAP &&
           machine_syscall_argument(&registers, 1);
}

/* Their stops are not awaited, as a thread in vfork makes none. One that sleeps will stop before it
 * runs another instruction, and that is enough. */
bool program_trap_hold_others(Task *task)
{
    g_autoptr(GPtrArray) held = g_ptr_array_new();
    TASKS_FOR_EACH(other) {
        if (other == task || other->sigtrap.action != task->sigtrap.action)
            continue;
        g_ptr_array_add(held, other);
        if (!machine_get(other->tid, &(Registers){0}))
            restart_interrupt(&other->restart, other->tid);
    }
    bool is_being_set = false;
    for (guint i = 0; i < held->len; i++) {
        const pid_t tid = ((Task *)held->pdata[i])->tid;
        while (is_running(tid))
            g_usleep(POLL_US);
        is_being_set |= is_setting_action(tid);
    }
    return !is_being_set && sigtrap_notice_reset(&task->sigtrap, task->tid);
}

/* Runs from the pause after the action was restored to the signal's next stop. */
static bool await_signal(pid_t tid)
{
    Stop stop = stops_await(tid);
    if (stop_event(stop) == PTRACE_EVENT_STOP && WSTOPSIG(stop.status) == SIGTRAP) {
        ptrace(PTRACE_SYSCALL, tid, 0, 0);
        stop = stops_await(tid);
    }
    if (stop_signal(stop) != SIGTRAP)
        stops_put_back(stop);
    return stop_signal(stop) == SIGTRAP;
}

void program_trap_deliver(Task *task, int cause)
{
    Sigtrap *state = &task->sigtrap;
    if (program_trap_hold_others(task) &&
        sigtrap_restore_action(state, task->tid, task->traps, SIGTRAP) && !await_signal(task->tid))
        return;
    sigtrap_deliver(state, task->tid, cause);
    /* The others stay held until the kernel has read the action. */
    ptrace(PTRACE_INTERRUPT, task->tid, 0, 0);
    ptrace(PTRACE_CONT, task->tid, 0, SIGTRAP);
    stops_put_back(stops_await(task->tid));
}
