#include "collector/attach/blocked.h"

#include "collector/os/procfs.h"
#include "collector/ptrace/stub.h"

enum { LOOK_EVERY_MS = 500, SETTLE_STEP_US = 2000, SETTLE_STEPS = 100 };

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

/* A thread also runs on its way back into a call that was interrupted, so it is given a while. */
static gboolean look(void *data)
{
    BlockedCalls *blocked = data;
    int patience = SETTLE_STEPS;
    for (guint i = blocked->calls->len; i-- > 0;) {
        const BlockedCall *call = &g_array_index(blocked->calls, BlockedCall, i);
        CallState seen;
        while ((seen = look_at(call)) == CALL_RUNNING && patience-- > 0)
            g_usleep(SETTLE_STEP_US);
        if (seen == CALL_BLOCKED)
            continue;
        /* The current time is not used, as it would push back the thread's undrained events. */
        const TraceEvent left = {.time_ns = call->entry.time_ns + 1,
                                 .boundary = call->entry.boundary,
                                 .phase = PHASE_LEFT};
        RECORDING_LOCKED(blocked->recording);
        trace_writer_add_events(blocked->recording->writer, call->thread, &left, 1);
        g_array_remove_index_fast(blocked->calls, i);
    }
    return G_SOURCE_CONTINUE;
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
    g_source_remove(blocked->timer);
    g_array_unref(blocked->calls);
    g_free(blocked);
}
