#include "collector/daemon/archive.h"

#include "collector/say.h"
#include "collector/trace/fail.h"

static char *unused_path(const char *folder)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *stamp = g_date_time_format(now, "%Y%m%d-%H%M%S");
    for (unsigned serial = 1;; serial++) {
        g_autofree char *name = g_strdup_printf("%s-%03u.heddle", stamp, serial);
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (!g_file_test(path, G_FILE_TEST_EXISTS))
            return g_canonicalize_filename(path, NULL);
    }
}

static gboolean end_duration(void *context)
{
    archive_stop_and_say(context);
    return G_SOURCE_CONTINUE;
}

bool archive_start(Archive *archive, GError **error)
{
    const RecordOptions *options = archive->options;
    if (archive->path)
        return true;
    g_autofree char *path = unused_path(options->folder);
    if (!collector_begin_trace(archive->collector, path, options->max_bytes, error))
        return false;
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
    if (!collector_end_trace(archive->collector, error))
        return false;
    say("closed %s", path);
    return true;
}

void archive_stop_and_say(Archive *archive)
{
    g_autoptr(GError) error = NULL;
    if (!archive_stop(archive, &error))
        say("%s", error->message);
}
