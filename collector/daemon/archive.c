#include "collector/daemon/archive.h"

#include "collector/os/procfs.h"
#include "collector/os/say.h"
#include "collector/symbolize/symbolize.h"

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

static bool set_breakpoints(Breakpoints *breakpoints, pid_t pid, GError **error)
{
    /* The descendants of a watched process are watched already. */
    g_autofree char *status = procfs_read("%d/status", pid);
    return procfs_field(status, "TracerPid") == breakpoints_tracer(breakpoints) ||
           breakpoints_take_running(breakpoints, pid, error);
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
    if (archive->breakpoints && !set_breakpoints(archive->breakpoints, pid, &error))
        note_failure(archive, pid, &error);
    if (archive->sampler && !sampler_take_running(archive->sampler, pid, &error))
        note_failure(archive, pid, &error);
}

static bool start_breakpoints(Archive *archive, GError **error)
{
    const RecordOptions *options = archive->options;
    if (!options->at && !options->at_types)
        return true;
    archive->breakpoints = breakpoints_new(archive->collector, options, NULL, NULL, error);
    return archive->breakpoints != NULL;
}

static bool begin_trace(Archive *archive, const char *path, GError **error)
{
    if (!collector_begin_trace(archive->collector, path, archive->options->max_bytes, error))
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
    if ((options->sample_hz && !sampler) || !start_breakpoints(archive, error) ||
        !begin_trace(archive, path, error)) {
        unlink(path);
        g_clear_pointer(&archive->breakpoints, breakpoints_free);
        return false;
    }
    if (sampler)
        sampler_start(sampler, archive->capture);
    archive->sampler = g_steal_pointer(&sampler);
    g_autoptr(GArray) pids =
        archive->breakpoints || archive->sampler ? collector_processes(archive->collector) : NULL;
    for (guint i = 0; pids && i < pids->len; i++)
        archive_watch(archive, g_array_index(pids, pid_t, i));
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
    g_clear_pointer(&archive->breakpoints, breakpoints_free);
    const bool whole = collector_end_trace(archive->collector, error);
    malloc_trim(0);
    if (!whole)
        return false;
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
