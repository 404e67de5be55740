#include "collector/breakpoints/watcher.h"

#include "collector/os/message.h"
#include "collector/os/procfs.h"
#include "collector/probes/code_policy.h"
#include "collector/probes/probes.h"

#include <poll.h>

/* The helper of an attach may look for a safe point for some seconds. */
enum { HELPER_LIMIT_MS = 30000 };

struct Watcher {
    Collector *collector;
    TaskTable *tasks;
    Choice *choice;
    ModulePlans *plans;
    GHookFunc changed;
    void *context;
    Breakpoints *breakpoints; /* NULL until some are needed */
    bool allows_breakpoints;
    int answer_limit_ms;
};

/* The thread that is to answer may be waiting for trap-keeper, and that for this thread. */
static bool await_answer(void *context, int socket)
{
    Watcher *watcher = context;
    const int64_t deadline_us = g_get_monotonic_time() + watcher->answer_limit_ms * 1000L;
    for (int64_t left_us; (left_us = deadline_us - g_get_monotonic_time()) > 0;) {
        struct pollfd fds[] = {{socket, POLLIN, 0},
                               {breakpoints_fd(watcher->breakpoints), POLLIN, 0}};
        poll(fds, G_N_ELEMENTS(fds), (int)(left_us / 1000) + 1);
        if (fds[0].revents)
            return true;
        if (fds[1].revents)
            breakpoints_serve(watcher->breakpoints);
    }
    return false;
}

static Installer begin_orders(Watcher *watcher, pid_t pid, const ProbeQuestion *question,
                              int socket)
{
    /* A forked child has announced itself in its ring. */
    collector_drain(watcher->collector);
    watcher->answer_limit_ms =
        question->reason == QUESTION_AT_ATTACH ? HELPER_LIMIT_MS : STALL_LIMIT_MS;
    return (Installer){watcher->tasks,
                       pid,
                       question,
                       socket,
                       await_answer,
                       watcher,
                       .forbids_code = code_policy_may_forbid(pid, question->known_filters)};
}

static void end_orders(int socket)
{
    message_send(socket, &(ProbeOrder){.kind = PROBE_ORDER_END}, sizeof(ProbeOrder), -1);
}

static bool put_probes(Watcher *watcher, Installer *installer)
{
    if (watcher->breakpoints)
        breakpoints_set_busy(watcher->breakpoints, true);
    const bool needs_breakpoints = probes_answer(installer, watcher->choice, watcher->plans);
    if (watcher->breakpoints)
        breakpoints_set_busy(watcher->breakpoints, false);
    RECORDING_LOCKED(watcher->tasks->recording);
    Tracee *tracee = task_table_find(watcher->tasks, installer->pid);
    if (tracee)
        tracee->needs_breakpoints |= needs_breakpoints;
    return needs_breakpoints;
}

void watcher_put_probes(Watcher *watcher, pid_t pid, const ProbeQuestion *question, int socket)
{
    Installer installer = begin_orders(watcher, pid, question, socket);
    put_probes(watcher, &installer);
    end_orders(socket);
}

/* A vfork child's memory is its parent's, so it must get no breakpoint before its exec. */
static bool take(Watcher *watcher, pid_t pid, bool is_vfork_child, GError **error)
{
    Breakpoints *breakpoints = watcher_start_breakpoints(watcher, error);
    g_autofree char *status = procfs_read("%d/status", procfs_living_thread(pid));
    return breakpoints && (procfs_field(status, "TracerPid") == breakpoints_tracer(breakpoints) ||
                           (is_vfork_child ? breakpoints_take_child
                                           : breakpoints_take_running)(breakpoints, pid, error));
}

/* Under Yama a process must name its tracer. That takes the place of any that the program has
 * named, so it is asked only when that is needed, and never under a filter that may punish it. */
static bool allow_tracer(Watcher *watcher, Installer *installer)
{
    return watcher->breakpoints &&
           !code_policy_may_forbid(installer->pid, installer->question->known_filters) &&
           installer_send(installer,
                          &(ProbeOrder){PROBE_ORDER_ALLOW_TRACER,
                                        .tracer = breakpoints_tracer(watcher->breakpoints)},
                          -1) == PROBES_DONE;
}

static void take_asker(Watcher *watcher, Installer *installer)
{
    const pid_t pid = installer->pid;
    const bool is_vfork_child = installer->question->reason == QUESTION_AT_VFORKED_STATIC_LAUNCH;
    g_autoptr(GError) error = NULL;
    if (take(watcher, pid, is_vfork_child, &error) ||
        (allow_tracer(watcher, installer) && take(watcher, pid, is_vfork_child, NULL)))
        return;
    RECORDING_LOCKED(watcher->tasks->recording);
    recording_note(watcher->tasks->recording, NOTE_WARNING, "pid %d: %s", pid, error->message);
}

static void answer(void *context, int socket, pid_t pid, const ProbeQuestion *question)
{
    Watcher *watcher = context;
    Installer installer = begin_orders(watcher, pid, question, socket);
    const bool is_launch = question->reason == QUESTION_AT_STATIC_LAUNCH ||
                           question->reason == QUESTION_AT_VFORKED_STATIC_LAUNCH;
    if ((is_launch ? choice_has_plain_functions(watcher->choice)
                   : put_probes(watcher, &installer)) &&
        watcher->allows_breakpoints)
        take_asker(watcher, &installer);
    end_orders(socket);
}

Watcher *watcher_new(Collector *collector, const RecordOptions *options, GHookFunc changed,
                     void *context, GError **error)
{
    TaskTable *tasks = collector_capture(collector)->tasks;
    Choice *choice = choice_new(tasks->code, options, error);
    if (!choice)
        return NULL;
    Watcher *watcher = g_new(Watcher, 1);
    *watcher =
        (Watcher){collector,         tasks, choice, module_plans_new(tasks->code, choice), changed,
                  .context = context};
    collector_set_probe_handler(collector, answer, watcher);
    RECORDING_LOCKED(tasks->recording);
    tasks->has_breakpoints = choice_has_plain_functions(choice);
    tasks->recording->probe_questions =
        (choice_has_any(choice) ? ASK_ABOUT_MODULES : 0) |
        (choice_has_plain_functions(choice) ? ASK_BEFORE_STATIC_LAUNCH : 0);
    return watcher;
}

void watcher_free(Watcher *watcher)
{
    collector_set_probe_handler(watcher->collector, NULL, NULL);
    g_clear_pointer(&watcher->breakpoints, breakpoints_free);
    module_plans_free(watcher->plans);
    choice_free(watcher->choice);
    g_free(watcher);
}

bool watcher_wants_probes(const Watcher *watcher)
{
    return choice_has_any(watcher->choice);
}

Breakpoints *watcher_start_breakpoints(Watcher *watcher, GError **error)
{
    if (!watcher->breakpoints)
        watcher->breakpoints = breakpoints_new(watcher->collector, watcher->choice,
                                               watcher->changed, watcher->context, error);
    return watcher->breakpoints;
}

Breakpoints *watcher_breakpoints(const Watcher *watcher)
{
    return watcher->breakpoints;
}

void watcher_allow_breakpoints(Watcher *watcher)
{
    watcher->allows_breakpoints = true;
}

/* A forked child that has made no call is not in the table. */
static bool needs_breakpoints(const Watcher *watcher, pid_t pid)
{
    RECORDING_LOCKED(watcher->tasks->recording);
    while (pid > 0 && !task_table_find(watcher->tasks, pid))
        pid = procfs_parent(pid);
    return pid > 0 && task_table_find(watcher->tasks, pid)->needs_breakpoints;
}

bool watcher_set_breakpoints(Watcher *watcher, pid_t pid, GError **error)
{
    return !needs_breakpoints(watcher, pid) || take(watcher, pid, false, error);
}

void watcher_end_trace(Watcher *watcher)
{
    watcher->allows_breakpoints = false;
    g_clear_pointer(&watcher->breakpoints, breakpoints_free);
    choice_report(watcher->choice);
}

void watcher_forget_unheld(Watcher *watcher)
{
    if (watcher->breakpoints)
        breakpoints_forget_unheld(watcher->breakpoints);
    module_plans_forget_unheld(watcher->plans);
    choice_forget_unheld(watcher->choice);
}
