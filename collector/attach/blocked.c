#include "collector/attach/blocked.h"

#include "collector/os/procfs.h"
#include "collector/ptrace/stub.h"

enum { LOOK_EVERY_MS = 500, SETTLE_STEP_US = 2000, SETTLE_STEPS = 1000 };

/* The way back into an interrupted call takes less than one of these. */
enum { LONGEST_RETURN_US = 200000, LONGEST_RETURN_CPU_NS = 2000000 };

struct BlockedCalls {
    Recording *recording;
    GArray *calls; /* BlockedCall */
    guint timer;
};

typedef enum { CALL_BLOCKED, CALL_RUNNING, CALL_LEFT } CallState;

/* The text of /proc/TID/syscall ends with the stack pointer and the pc. */
static bool is_finishing_call(const BlockedCall *call, const char *text)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    const guint count = g_strv_length(words);
    return count > 2 &&
           stub_continues(call->tid, call->thread_pointer,
                          g_ascii_strtoull(words[count - 2], NULL, 16), call->sp, call->pc);
}

static CallState look_at(const BlockedCall *call)
{
    g_autofree char *text = procfs_read("%d/task/%d/syscall", call->pid, call->tid);
    g_autofree char *place = g_strdup_printf(" 0x%lx 0x%lx\n", call->sp, call->pc);
    if (text && (g_str_has_suffix(text, place) || is_finishing_call(call, text)))
        return CALL_BLOCKED;
    /* A thread that is being killed runs for a moment, and never returns. */
    if (text && g_str_has_prefix(text, "running"))
        return CALL_RUNNING;
    if (text && !g_str_has_suffix(text, " 0x0 0x0\n"))
        return CALL_LEFT;
    g_autoptr(GArray) living = procfs_threads(call->pid);
    return living->len ? CALL_LEFT : CALL_BLOCKED;
}

static uint64_t read_cpu_ns(const BlockedCall *call)
{
    g_autofree char *times = procfs_read("%d/task/%d/schedstat", call->pid, call->tid);
    return times ? g_ascii_strtoull(times, NULL, 10) : 0;
}

/* A thread is also "running" on its way back into a call that was interrupted, and on a loaded
 * machine it may wait long for a processor. So it has left only once it has had one for a while. */
static CallState judge(BlockedCall *call)
{
    const CallState seen = look_at(call);
    if (seen != CALL_RUNNING) {
        call->running_since_us = 0;
        return seen;
    }
    const int64_t now_us = g_get_monotonic_time();
    const uint64_t cpu_ns = read_cpu_ns(call);
    if (!call->running_since_us) {
        call->running_since_us = now_us;
        call->cpu_ns_then = cpu_ns;
    }
    return now_us - call->running_since_us > LONGEST_RETURN_US &&
                   cpu_ns > call->cpu_ns_then + LONGEST_RETURN_CPU_NS
               ? CALL_LEFT
               : CALL_RUNNING;
}

static void record_leaving(BlockedCalls *blocked, guint index)
{
    const BlockedCall *call = &g_array_index(blocked->calls, BlockedCall, index);
    /* The current time is not used, as it would push back the thread's undrained events. */
    const TraceEvent left = {
        .time_ns = call->entry.time_ns + 1, .boundary = call->entry.boundary, .phase = PHASE_LEFT};
    RECORDING_LOCKED(blocked->recording);
    trace_writer_add_events(blocked->recording->writer, call->thread, &left, 1);
    g_array_remove_index_fast(blocked->calls, index);
}

static gboolean look(void *data)
{
    BlockedCalls *blocked = data;
    for (guint i = blocked->calls->len; i-- > 0;)
        if (judge(&g_array_index(blocked->calls, BlockedCall, i)) == CALL_LEFT)
            record_leaving(blocked, i);
    return G_SOURCE_CONTINUE;
}

/* Waits for the threads that were last seen running. */
static void settle(BlockedCalls *blocked)
{
    int patience = SETTLE_STEPS;
    for (guint i = blocked->calls->len; i-- > 0;) {
        BlockedCall *call = &g_array_index(blocked->calls, BlockedCall, i);
        CallState seen = CALL_BLOCKED;
        while (call->running_since_us && (seen = judge(call)) == CALL_RUNNING && patience-- > 0)
            g_usleep(SETTLE_STEP_US);
        if (seen != CALL_BLOCKED)
            record_leaving(blocked, i);
    }
}

BlockedCalls *blocked_new(Recording *recording)
{
    BlockedCalls *blocked = g_new(BlockedCalls, 1);
    *blocked = (BlockedCalls){recording, g_array_new(false, false, sizeof(BlockedCall)),
                              g_timeout_add(LOOK_EVERY_MS, look, blocked)};
    return blocked;
}

void blocked_add(BlockedCalls *blocked, const BlockedCall *call)
{
    g_array_append_vals(blocked->calls, call, 1);
}

void blocked_free(BlockedCalls *blocked)
{
    look(blocked);
    settle(blocked);
    g_source_remove(blocked->timer);
    g_array_unref(blocked->calls);
    g_free(blocked);
}
