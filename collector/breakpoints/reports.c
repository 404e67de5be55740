#include "collector/breakpoints/reports.h"

#include "collector/breakpoints/calls.h"
#include "collector/os/procfs.h"

#include <unistd.h>

bool reports_send(const KeeperLink *link, const Order *order)
{
    const size_t size = offsetof(Order, breakpoints) + order->count * sizeof(Breakpoint);
    return send(link->socket, order, size, MSG_NOSIGNAL) > 0;
}

static WatchedThread *find_thread(const KeeperLink *link, pid_t tid)
{
    return g_hash_table_lookup(link->threads, GINT_TO_POINTER(tid));
}

static void end_thread(KeeperLink *link, pid_t tid, bool died)
{
    void *thread = NULL;
    if (g_hash_table_steal_extended(link->threads, GINT_TO_POINTER(tid), NULL, &thread))
        watched_end(thread, died);
}

static gboolean is_in_process(G_GNUC_UNUSED void *tid, void *thread, void *pid)
{
    return ((WatchedThread *)thread)->process->pid == GPOINTER_TO_INT(pid);
}

/* False if the keeper has let the thread go on, so that what was read of it may be torn. */
static bool claim(const KeeperLink *link, const Report *report)
{
    uint64_t question = report->question;
    return atomic_compare_exchange_strong(&link->board->open_question, &question, 0);
}

static void add_thread(KeeperLink *link, const Report *report, int memory)
{
    /* The threads of a process that was already running come with no parent. */
    const WatchedThread *parent = report->other ? find_thread(link, report->other)
                                                : g_hash_table_find(link->threads, is_in_process,
                                                                    GINT_TO_POINTER(report->pid));
    const bool is_held = report->question && claim(link, report);
    g_hash_table_insert(link->threads, GINT_TO_POINTER(report->tid),
                        watched_born(link->tasks, report, parent, is_held, memory));
}

static void begin_image(KeeperLink *link, WatchedThread *thread, const Report *report, int memory)
{
    WatchedThread *former = find_thread(link, report->other) ?: thread;
    WatchedThread *next = watched_image(former, report, memory);
    if (next == former)
        return;
    end_thread(link, report->other, true);
    end_thread(link, report->tid, true);
    if (next)
        g_hash_table_insert(link->threads, GINT_TO_POINTER(report->tid), next);
}

static void send_breakpoints(KeeperLink *link, const Report *report)
{
    WatchedThread *thread = find_thread(link, report->tid);
    const bool was_busy = atomic_exchange(&link->board->reading_symbols, true);
    g_autoptr(GArray) breakpoints = report->kind == REPORT_IMAGE ? plan_image(link->plan, thread)
                                                                 : plan_modules(link->plan, thread);
    covered_bytes_add(thread->process->covered, thread->process->memory, breakpoints);
    Order order = {.kind = ORDER_INSERT, .tid = report->tid, .value = report->value};
    for (guint sent = 0; sent < breakpoints->len; sent += order.count) {
        order.count = MIN(breakpoints->len - sent, MAX_PER_ORDER);
        memcpy(order.breakpoints, &g_array_index(breakpoints, Breakpoint, sent),
               order.count * sizeof(Breakpoint));
        reports_send(link, &order);
    }
    link->board->reading_symbols = was_busy;
}

static void add_function_call(WatchedThread *thread, Watch *watch, const Registers *registers,
                              const Callers *callers)
{
    Recording *recording = thread->process->recording;
    if (watch->boundary == NO_ID) {
        const FunctionId function = trace_writer_add_function(recording->writer, &watch->function);
        watch->boundary = trace_writer_add_boundary(
            recording->writer, &(TraceBoundary){.function = function, .role = ROLE_FUNCTION});
    }
    if (watch->boundary > UINT16_MAX) {
        recording_note(recording, NOTE_WARNING,
                       "more functions were called than a trace can watch; the rest are left out");
        return;
    }
    recording_reach(recording, watch->function.name, module_name(watch->module->module));
    /* A wrapper stands for the function that it wraps, and is not its caller. */
    const StackId stack = callers_stack(callers, thread, watch->row ? callers->in_shim : 0);
    /* A thread's first call adds its start, which must not get the pointers. */
    watched_thread_id(thread, machine_thread_pointer(registers));
    tracee_add_context(thread->traced->tracee, 0, callers->pointers.addresses,
                       callers->pointers.count);
    watched_add_event(
        thread, machine_thread_pointer(registers),
        (TraceEvent){.stack = stack, .boundary = (uint16_t)watch->boundary, .phase = PHASE_ENTER});
}

static void take_hit(KeeperLink *link, WatchedThread *thread, const Report *report)
{
    Watch *watch = plan_watch(link->plan, (uint32_t)report->value);
    const Registers *registers = &report->registers;
    const bool is_boundary = watch->row && calls_are_watched(thread, watch->row, registers);
    const bool is_recorded = is_boundary && thread->process->shimless && watch->in_system;
    const bool changes_mappings =
        watch->row && watch->in_system && calls_change_mappings(thread, watch->row, registers);
    if (!is_recorded && !changes_mappings && !watch->chosen) {
        claim(link, report);
        return;
    }
    Callers callers;
    callers_walk(&callers, thread, registers, watch->module, watch->address);
    /* Either the shim has recorded this call, or it made it for its own purposes. */
    const bool is_from_shim = callers.in_shim && (watch->row ? is_boundary : watch->in_system);
    if (!claim(link, report) || is_from_shim)
        return;
    if (is_recorded || changes_mappings)
        calls_enter(thread, watch->row, registers, &callers);
    if (!is_recorded && watch->chosen)
        add_function_call(thread, watch, registers, &callers);
}

static void add_gap(Recording *recording, WatchedThread *thread, const Report *report)
{
    const uint64_t now_ns = clock_now_ns(&recording->clock);
    const uint64_t start_ns = MIN(report->since_ns - recording->clock.origin_ns, now_ns);
    g_array_set_size(thread->open, 0);
    watched_thread_id(thread, 0);
    traced_thread_add_gap(thread->traced, start_ns, now_ns, report->value);
}

static void note_refusal(const KeeperLink *link, const Report *report)
{
    const Watch *watch = plan_watch(link->plan, (uint32_t)report->value);
    recording_note(link->tasks->recording, NOTE_WARNING,
                   "%s is not watched, as its first instruction cannot take a breakpoint",
                   !watch          ? "a function that Heddle follows for itself"
                   : watch->chosen ? watch->function.name
                                   : watch->row->symbol);
}

static void note_trouble(Recording *recording, const Report *report)
{
    static const char *const texts[TROUBLE_COUNT] = {
        [TROUBLE_PRIVILEGED] = "has no breakpoints, as they would cost it its privileges",
        [TROUBLE_LAUNCHING] =
            "is no longer traced, so that it can run a privileged program that is not readable",
        [TROUBLE_UNREADABLE] = "has no breakpoints, as its memory may not be read",
        [TROUBLE_CONFINED] = ("has no breakpoints any more, as it forks under a seccomp filter "
                              "and its memory may not be read"),
        [TROUBLE_FOREIGN] = "has no breakpoints, as it is not a 64-bit program",
        [TROUBLE_REWRITTEN] = "has no breakpoints any more, as it changed the code under one",
        [TROUBLE_NO_RETURNS] = "shows no returns or results, as no debug register is available",
        [TROUBLE_LATE] = "loaded code while Heddle was stalled, so calls to that may be missing",
    };
    g_autofree char *name = procfs_read("%d/comm", report->pid);
    recording_note(recording, NOTE_WARNING, "%s %s", name ? g_strchomp(name) : "a program",
                   texts[report->value]);
}

static void apply_locked(KeeperLink *link, WatchedThread *thread, const Report *report, int memory)
{
    Recording *recording = link->tasks->recording;
    RECORDING_LOCKED(recording);
    if (thread)
        watched_add_stall(thread, report->held_from_us * 1000, report->held_until_us * 1000);
    switch (report->kind) {
    case REPORT_BORN:
        add_thread(link, report, memory);
        break;
    case REPORT_IMAGE:
        begin_image(link, thread, report, memory);
        break;
    case REPORT_HIT:
        take_hit(link, thread, report);
        break;
    case REPORT_RETURN:
        if (claim(link, report))
            calls_return(thread, &report->registers);
        break;
    case REPORT_LOST:
        add_gap(recording, thread, report);
        break;
    case REPORT_ENDED:
        end_thread(link, report->tid, report->value);
        break;
    case REPORT_REFUSED:
        note_refusal(link, report);
        break;
    case REPORT_TROUBLE:
        note_trouble(recording, report);
        break;
    default:
        break;
    }
}

void reports_apply(KeeperLink *link, const Report *report, int memory)
{
    /* The events in the thread's ring precede this one. */
    collector_drain(link->collector);
    WatchedThread *thread = find_thread(link, report->tid);
    if (!thread && report->kind == REPORT_IMAGE)
        thread = find_thread(link, report->other);
    if (thread || report->kind == REPORT_BORN)
        apply_locked(link, thread, report, memory);
    else if (memory >= 0)
        close(memory);
    if (!report->question)
        return;
    thread = find_thread(link, report->tid);
    if (thread && (report->kind == REPORT_IMAGE || report->kind == REPORT_MODULES))
        send_breakpoints(link, report);
    const uint64_t value = report->kind == REPORT_IMAGE ? !thread
                           : thread                     ? calls_awaited(thread)
                                                        : 0;
    reports_send(link,
                 &(Order){.kind = ORDER_ANSWER, .question = report->question, .value = value});
}

void reports_take_out_breakpoints(const KeeperLink *link)
{
    g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
    HASH_TABLE_FOR_EACH(link->threads, tid, thread) {
        WatchedProcess *process = ((WatchedThread *)thread)->process;
        if (g_hash_table_add(processes, process))
            covered_bytes_restore(process->covered, process->memory);
    }
}

void reports_finish(KeeperLink *link)
{
    RECORDING_LOCKED(link->tasks->recording);
    g_autoptr(GList) tids = g_hash_table_get_keys(link->threads);
    for (const GList *item = tids; item; item = item->next)
        end_thread(link, GPOINTER_TO_INT(item->data), false);
}
