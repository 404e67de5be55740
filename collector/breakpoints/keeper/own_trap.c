#include "collector/breakpoints/keeper/own_trap.h"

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
bool own_trap_hold_others(Task *task)
{
    g_autoptr(GList) tasks = tasks_list();
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    for (const GList *item = tasks; item; item = item->next) {
        Task *other = item->data;
        if (other == task || other->sigtrap.action != task->sigtrap.action)
            continue;
        g_ptr_array_add(others, other);
        if (!machine_get(other->tid, &(Registers){0}))
            restart_interrupt(&other->restart, other->tid);
    }
    bool is_being_set = false;
    for (guint i = 0; i < others->len; i++) {
        const pid_t tid = ((Task *)others->pdata[i])->tid;
        while (is_running(tid))
            g_usleep(POLL_US);
        is_being_set |= is_setting_action(tid);
    }
    return !is_being_set && sigtrap_notice_reset(&task->sigtrap, task->tid);
}

/* From the pause that follows the mending, back to a stop for the signal. */
static bool meet_signal_again(pid_t tid)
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

void own_trap_deliver(Task *task, int cause)
{
    Sigtrap *state = &task->sigtrap;
    if (own_trap_hold_others(task) && sigtrap_mend_action(state, task->tid, task->space, SIGTRAP) &&
        !meet_signal_again(task->tid))
        return;
    sigtrap_deliver(state, task->tid, cause);
    /* The others stay held until the kernel has read the action. */
    ptrace(PTRACE_INTERRUPT, task->tid, 0, 0);
    ptrace(PTRACE_CONT, task->tid, 0, SIGTRAP);
    stops_put_back(stops_await(task->tid));
}
