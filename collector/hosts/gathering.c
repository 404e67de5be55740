#include "collector/hosts/gathering.h"

#include "collector/os/inheritance.h"

#include <glib-unix.h>
#include <sys/signalfd.h>

/* timeout(1) signals its child and then its process group, which must count as one request. */
enum { REPEATED_SIGNAL_US = 500 * 1000 };

static gboolean take_signal(int fd, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    struct signalfd_siginfo signal;
    Gathering *gathering = data;
    const int64_t now_us = g_get_monotonic_time();
    if (read(fd, &signal, sizeof signal) > 0 && now_us >= gathering->next_signal_us) {
        gathering->is_interrupted = true;
        gathering->next_signal_us = now_us + REPEATED_SIGNAL_US;
    }
    return G_SOURCE_CONTINUE;
}

void gathering_init(Gathering *gathering, const GatherOptions *options)
{
    Inheritance inheritance = {0};
    const int signals = inheritance_take(
        &inheritance, (int[]){SIGINT, SIGTERM, inheritance_ignores_signal(SIGHUP) ? 0 : SIGHUP, 0});
    g_array_unref(inheritance.open_fds);
    *gathering =
        (Gathering){.options = options,
                    .sessions = g_ptr_array_new_with_free_func((GDestroyNotify)session_free),
                    .signal_source = g_unix_fd_add(signals, G_IO_IN, take_signal, gathering)};
}

void gathering_clear(Gathering *gathering)
{
    g_clear_handle_id(&gathering->signal_source, g_source_remove);
    g_clear_pointer(&gathering->sessions, g_ptr_array_unref);
}

unsigned gathering_count(const Gathering *gathering, SessionState state)
{
    unsigned count = 0;
    FOR_EACH_SESSION(session, gathering->sessions)
        count += session->state == state;
    return count;
}

static gboolean do_nothing(G_GNUC_UNUSED void *data)
{
    return G_SOURCE_CONTINUE;
}

void gathering_sleep(int64_t until_us)
{
    const int64_t left_ms = (until_us - g_get_monotonic_time() + 999) / 1000;
    const guint alarm = g_timeout_add((guint)CLAMP(left_ms, 0, G_MAXINT), do_nothing, NULL);
    g_main_context_iteration(NULL, true);
    g_source_remove(alarm);
}

bool gathering_await_answers(const Gathering *gathering)
{
    while (!gathering->is_interrupted && gathering_count(gathering, SESSION_ASKING) > 0)
        g_main_context_iteration(NULL, true);
    return !gathering->is_interrupted;
}

void gathering_leave(Gathering *gathering)
{
    gathering->is_interrupted = false;
    FOR_EACH_SESSION(session, gathering->sessions) {
        if (session->state == SESSION_READY)
            session_ask(session, request_new("leave"));
        else
            session_abandon(session, "gather stopped waiting for it");
    }
    gathering_await_answers(gathering);
}
