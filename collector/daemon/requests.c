#include "collector/daemon/requests.h"

#include "collector/os/message.h"
#include "common/fail.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <unistd.h>

typedef struct {
    Archive *archive;
    const char *text;
    json_t *reply;
    int fd; /* to send with it, or -1 */
} CtlRequest;

static json_t *text_or_null(const char *text)
{
    g_autofree char *shown = text ? g_utf8_make_valid(text, -1) : NULL;
    return shown ? json_string(shown) : json_null();
}

static bool report_status(CtlRequest *request, G_GNUC_UNUSED GError **error)
{
    const Archive *archive = request->archive;
    Recording *recording = archive->capture->recording;
    collector_drain(archive->collector);
    RECORDING_LOCKED(recording);
    json_object_update_new(request->reply,
                           json_pack("{sb so sI sI sI}", "recording", archive->path != NULL,
                                     "trace", text_or_null(archive->path), "processes",
                                     (json_int_t)g_hash_table_size(archive->capture->tasks->by_pid),
                                     "bytes", (json_int_t)trace_writer_size(recording->writer),
                                     "lost", (json_int_t)recording->lost));
    return true;
}

static bool start(CtlRequest *request, GError **error)
{
    return archive_start(request->archive, error) && report_status(request, error);
}

static bool stop(CtlRequest *request, GError **error)
{
    json_object_set_new(request->reply, "closed", text_or_null(request->archive->path));
    return archive_stop(request->archive, error) && report_status(request, error);
}

static bool is_recording(const CtlRequest *request, GError **error)
{
    return request->archive->path || fail(error, "the daemon is not recording; start it first");
}

static bool mark(CtlRequest *request, GError **error)
{
    Recording *recording = request->archive->capture->recording;
    if (!is_recording(request, error))
        return false;
    RECORDING_LOCKED(recording);
    trace_writer_add_note(recording->writer,
                          &(TraceNote){NOTE_MARK, clock_now_ns(&recording->clock), request->text});
    return true;
}

/* The client makes the copy, so the daemon neither pauses nor writes to a client's path. Only this
 * thread puts another file in the trace's place, so the extent is that of the one opened. */
static bool snapshot(CtlRequest *request, GError **error)
{
    const Archive *archive = request->archive;
    if (!is_recording(request, error))
        return false;
    request->fd = open(archive->path, O_RDONLY | O_CLOEXEC);
    if (request->fd < 0)
        return fail(error, "cannot read %s: %s", archive->path, g_strerror(errno));
    collector_flush_messages(archive->collector);
    if (archive->sampler)
        sampler_catch_up(archive->sampler);
    collector_await_names(archive->collector, breakpoints_fd(watcher_breakpoints(archive->watcher)),
                          breakpoints_serve, watcher_breakpoints(archive->watcher));
    const TraceExtent extent = recording_snapshot(archive->capture->recording);
    g_autoptr(GBytes) ending = extent.ending;
    g_autofree char *encoded =
        g_base64_encode(g_bytes_get_data(ending, NULL), g_bytes_get_size(ending));
    json_object_update_new(request->reply,
                           json_pack("{sI sI ss}", "bytes", (json_int_t)extent.size, "first_kept",
                                     (json_int_t)extent.first_kept, "ending", encoded));
    return true;
}

static bool carry_out(CtlRequest *request, uid_t asker, json_t *asked, GError **error)
{
    static const struct {
        const char *name;
        bool (*run)(CtlRequest *request, GError **error);
    } commands[] = {{"status", report_status},
                    {"start", start},
                    {"stop", stop},
                    {"mark", mark},
                    {"snapshot", snapshot}};
    const char *name = NULL;
    if (asker != 0 && asker != geteuid())
        return fail(error, "only root and the daemon's own user may control it");
    if (json_unpack(asked, "{ss ss}", "command", &name, "text", &request->text) == 0)
        for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
            if (g_str_equal(name, commands[i].name))
                return commands[i].run(request, error);
    return fail(error, "the daemon does not know that request; is it another version of heddle?");
}

void requests_answer(Archive *archive, int socket, uid_t asker, const char *text, size_t size)
{
    json_auto_t *asked = json_loadb(text, size, 0, NULL);
    json_auto_t *reply = json_object();
    CtlRequest request = {archive, "", reply, -1};
    g_autoptr(GError) error = NULL;
    if (!carry_out(&request, asker, asked, &error))
        json_object_set_new(reply, "error", text_or_null(error->message));
    g_autofree char *answer = json_dumps(reply, JSON_COMPACT);
    message_send(socket, answer, strlen(answer), request.fd);
    if (request.fd >= 0)
        close(request.fd);
}
