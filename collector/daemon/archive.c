#include "collector/daemon/archive.h"

#include "collector/os/say.h"
#include "collector/symbolize/symbolize.h"
#include "common/fail.h"

#include <errno.h>
#include <malloc.h>
#include <sys/stat.h>
#include <unistd.h>

/* Makes an empty file there, so that a daemon that shares the folder chooses another. */
static char *reserve_path(const char *folder)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *stamp = g_date_time_format(now, "%Y%m%d-%H%M%S");
    for (unsigned serial = 1;; serial++) {
        g_autofree char *name = g_strdup_printf("%s-%03u.heddle", stamp, serial);
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (mknod(path, S_IFREG | 0600, 0) == 0 || errno != EEXIST)
            return g_canonicalize_filename(path, NULL);
    }
}

static gboolean end_duration(void *context)
{
    archive_stop_and_say(context);
    return G_SOURCE_CONTINUE;
}

static void note_failure(Archive *archive, pid_t pid, GError **error)
{
    RECORDING_LOCKED(archive->capture->recording);
    recording_note(archive->capture->recording, NOTE_WARNING, "pid %d: %s", pid, (*error)->message);
    g_clear_error(error);
}

void archive_watch(Archive *archive, pid_t pid)
{
    GError *error = NULL;
    if (archive->sampler && !sampler_take_running(archive->sampler, pid, &error))
        note_failure(archive, pid, &error);
}

unsigned archive_processes(const Archive *archive)
{
    RECORDING_LOCKED(archive->capture->recording);
    return g_hash_table_size(archive->capture->tasks->by_pid);
}

/* Probes stay in between traces, but breakpoints do not. */
static void watch_joined(Archive *archive)
{
    const RecordOptions *options = archive->options;
    watcher_allow_breakpoints(archive->watcher);
    if (!options->at && !options->at_types && !archive->sampler)
        return;
    g_autoptr(GArray) pids = collector_processes(archive->collector);
    FOR_EACH(const pid_t, pid, pids) {
        GError *error = NULL;
        if (!watcher_set_breakpoints(archive->watcher, *pid, &error))
            note_failure(archive, *pid, &error);
        archive_watch(archive, *pid);
    }
}

static bool begin_trace(Archive *archive, const char *path, GError **error)
{
    if (!collector_begin_trace(archive->collector, path, recording_limits(archive->options), error))
        return false;
    if (destination_publish(trace_writer_destination(archive->capture->recording->writer), error))
        return true;
    collector_end_trace(archive->collector, NULL);
    return false;
}

bool archive_start(Archive *archive, GError **error)
{
    const RecordOptions *options = archive->options;
    if (archive->path)
        return true;
    g_autofree char *path = reserve_path(options->folder);
    g_autoptr(Sampler) sampler = options->sample_hz ? sampler_new(options->sample_hz, error) : NULL;
    if ((options->sample_hz && !sampler) || !begin_trace(archive, path, error)) {
        unlink(path);
        return false;
    }
    if (sampler)
        sampler_start(sampler, archive->capture);
    archive->sampler = g_steal_pointer(&sampler);
    watch_joined(archive);
    archive->path = g_steal_pointer(&path);
    if (options->duration_s > 0)
        archive->duration_source =
            g_timeout_add((guint)(options->duration_s * 1000), end_duration, archive);
    say("recording to %s", archive->path);
    return true;
}

bool archive_stop(Archive *archive, GError **error)
{
    g_autofree char *path = g_steal_pointer(&archive->path);
    if (!path)
        return true;
    g_clear_handle_id(&archive->duration_source, g_source_remove);
    g_clear_pointer(&archive->sampler, sampler_free);
    watcher_end_trace(archive->watcher);
    g_autoptr(GError) failure = NULL;
    const bool whole = collector_end_trace(archive->collector, &failure);
    malloc_trim(0);
    g_free(archive->last_failure);
    archive->last_failure = whole ? NULL : g_strdup(failure->message);
    if (!whole)
        return fail(error, "%s", failure->message);
    say("closed %s", path);
    symbolize_in_background(path, archive->options->debug);
    return true;
}

void archive_stop_and_say(Archive *archive)
{
    g_autoptr(GError) error = NULL;
    if (!archive_stop(archive, &error))
        say("%s", error->message);
}
