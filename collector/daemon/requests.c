#include "collector/daemon/requests.h"

#include "collector/daemon/control.h"
#include "common/fail.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <unistd.h>

typedef struct {
    Archive *archive;
    Reservations *reservations;
    int socket;
    const json_t *asked;
    json_t *reply;
    int fd; /* to send with it, or -1 */
} CtlRequest;

static bool report_status(CtlRequest *request, G_GNUC_UNUSED GError **error)
{
    const Archive *archive = request->archive;
    Recording *recording = archive->capture->recording;
    collector_drain(archive->collector);
    const json_int_t processes = archive_processes(archive);
    RECORDING_LOCKED(recording);
    json_object_update_new(request->reply,
                           json_pack("{sb so sI sI sI}", "recording", archive->path != NULL,
                                     "trace", control_text(archive->path), "processes", processes,
                                     "bytes", (json_int_t)trace_writer_size(recording->writer),
                                     "lost", (json_int_t)recording->lost));
    json_object_update_new(request->reply,
                           json_pack("{so si}", "holder",
                                     control_text(reservations_holder(request->reservations)),
                                     "waiting", (int)reservations_waiting(request->reservations)));
    return true;
}

static bool is_unreserved(const CtlRequest *request, GError **error)
{
    const char *holder = reservations_holder(request->reservations);
    return !holder ||
           fail(error,
                "the daemon is held by the heddle gather of %s; stop --force ends that reservation",
                holder);
}

static bool start(CtlRequest *request, GError **error)
{
    return is_unreserved(request, error) && archive_start(request->archive, error) &&
           report_status(request, error);
}

static bool stop(CtlRequest *request, GError **error)
{
    if (!json_is_true(json_object_get(request->asked, "force")) && !is_unreserved(request, error))
        return false;
    json_object_set_new(request->reply, "closed", control_text(request->archive->path));
    reservations_revoke(request->reservations);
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
                          &(TraceNote){NOTE_MARK, clock_now_ns(&recording->clock),
                                       message_text(request->asked, "text") ?: ""});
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

static bool greet(CtlRequest *request, GError **error)
{
    return reservations_greet(request->reservations, request->socket, request->asked,
                              request->reply, error);
}

static bool carry_out(CtlRequest *request, uid_t asker, GError **error)
{
    static const struct {
        const char *name;
        bool (*run)(CtlRequest *request, GError **error);
    } commands[] = {{"status", report_status}, {"start", start}, {"stop", stop}, {"mark", mark},
                    {"snapshot", snapshot},    {"hello", greet}};
    if (asker != 0 && asker != geteuid())
        return fail(error, "only root and the daemon's own user may control it");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (g_strcmp0(message_text(request->asked, "command"), commands[i].name) == 0)
            return commands[i].run(request, error);
    return fail(error, UNKNOWN_REQUEST);
}

void requests_answer(Archive *archive, Reservations *reservations, int socket, uid_t asker,
                     const char *text, size_t size)
{
    json_auto_t *asked = json_loadb(text, size, 0, NULL);
    json_auto_t *reply = json_object();
    CtlRequest request = {archive, reservations, socket, asked, reply, -1};
    g_autoptr(GError) error = NULL;
    if (!carry_out(&request, asker, &error))
        json_object_set_new(reply, "error", control_text(error->message));
    reservations_update_advertisement(reservations);
    control_send(socket, reply, request.fd);
    if (request.fd >= 0)
        close(request.fd);
}
