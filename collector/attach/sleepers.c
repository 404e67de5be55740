#include "collector/attach/sleepers.h"

#include "collector/os/procfs.h"
#include "collector/ptrace/stub.h"

enum { LOOK_EVERY_MS = 500, SETTLE_STEP_US = 2000, SETTLE_STEPS = 100 };

struct Sleepers {
    Recording *recording;
    GArray *blocked; /* Sleeper */
    guint timer;
};

typedef enum { SEEN_THERE, SEEN_RUNNING, SEEN_ELSEWHERE } Sighting;

/* The text of /proc/TID/syscall ends with the stack pointer and the pc. */
static bool is_finishing_call(const Sleeper *sleeper, const char *call)
{
    g_auto(GStrv) words = g_strsplit(call, " ", -1);
    const guint count = g_strv_length(words);
    return count > 2 && stub_continues(sleeper->tid, g_ascii_strtoull(words[count - 2], NULL, 16),
                                       sleeper->sp, sleeper->pc);
}

static Sighting look_at(const Sleeper *sleeper)
{
    g_autofree char *call = procfs_read("%d/task/%d/syscall", sleeper->pid, sleeper->tid);
    g_autofree char *place = g_strdup_printf(" 0x%lx 0x%lx\n", sleeper->sp, sleeper->pc);
    if (call && (g_str_has_suffix(call, place) || is_finishing_call(sleeper, call)))
        return SEEN_THERE;
    /* A thread that is being killed runs for a moment, and never returns. */
    if (call && g_str_has_prefix(call, "running"))
        return SEEN_RUNNING;
    if (call && !g_str_has_suffix(call, " 0x0 0x0\n"))
        return SEEN_ELSEWHERE;
    g_autoptr(GArray) living = procfs_threads(sleeper->pid);
    return living->len ? SEEN_ELSEWHERE : SEEN_THERE;
}

/* A thread also runs on its way back into a call that was interrupted, so it is given a while. */
static gboolean look(void *data)
{
    Sleepers *sleepers = data;
    int patience = SETTLE_STEPS;
    for (guint i = sleepers->blocked->len; i-- > 0;) {
        const Sleeper *sleeper = &g_array_index(sleepers->blocked, Sleeper, i);
        Sighting seen;
        while ((seen = look_at(sleeper)) == SEEN_RUNNING && patience-- > 0)
            g_usleep(SETTLE_STEP_US);
        if (seen == SEEN_THERE)
            continue;
        /* Not at the present time, which would delay the thread's events that are yet to come. */
        const TraceEvent left = {.time_ns = sleeper->entry.time_ns + 1,
                                 .boundary = sleeper->entry.boundary,
                                 .phase = PHASE_LEFT};
        RECORDING_LOCKED(sleepers->recording);
        trace_writer_add_events(sleepers->recording->writer, sleeper->thread, &left, 1);
        g_array_remove_index_fast(sleepers->blocked, i);
    }
    return G_SOURCE_CONTINUE;
}

Sleepers *sleepers_new(Recording *recording)
{
    Sleepers *sleepers = g_new(Sleepers, 1);
    *sleepers = (Sleepers){recording, g_array_new(false, false, sizeof(Sleeper)),
                           g_timeout_add(LOOK_EVERY_MS, look, sleepers)};
    return sleepers;
}

void sleepers_add(Sleepers *sleepers, const Sleeper *sleeper)
{
    g_array_append_vals(sleepers->blocked, sleeper, 1);
}

void sleepers_free(Sleepers *sleepers)
{
    look(sleepers);
    g_source_remove(sleepers->timer);
    g_array_unref(sleepers->blocked);
    g_free(sleepers);
}
