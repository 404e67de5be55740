#include "collector/daemon/control.h"
#include "collector/daemon/requests.h"
#include "collector/daemon/trimmer.h"
#include "collector/os/inheritance.h"
#include "collector/os/message.h"
#include "collector/os/say.h"
#include "common/fail.h"

#include <errno.h>
#include <glib-unix.h>
#include <sys/stat.h>

typedef struct {
    Archive archive;
    Reservations *reservations;
} Daemon;

static void maintain(void *context)
{
    Daemon *daemon = context;
    Archive *archive = &daemon->archive;
    if (archive->path && recording_has_failed(archive->capture->recording))
        archive_stop_and_say(archive);
    trimmer_run(archive);
    reservations_update_advertisement(daemon->reservations);
}

static bool admits(void *context, uid_t user)
{
    const RecordOptions *options = ((Daemon *)context)->archive.options;
    for (size_t i = 0; i < options->allowed_count; i++)
        if (options->allowed_users[i] == user)
            return true;
    return user == geteuid();
}

static void watch(void *context, pid_t pid)
{
    archive_watch(&((Daemon *)context)->archive, pid);
}

static void answer(void *context, int socket, uid_t user, const char *text, size_t size)
{
    Daemon *daemon = context;
    requests_answer(&daemon->archive, daemon->reservations, socket, user, text, size);
}

static gboolean take_signal(G_GNUC_UNUSED int fd, G_GNUC_UNUSED GIOCondition condition,
                            void *context)
{
    *(bool *)context = true;
    return G_SOURCE_REMOVE;
}

static int watch_signals(void)
{
    g_auto(Inheritance) unused = {0};
    return inheritance_take(&unused, (int[]){SIGTERM, SIGINT, SIGHUP, 0});
}

/* Removes the socket of a daemon that was killed, and nothing else. */
static bool clear_place(const char *path, GError **error)
{
    struct stat file;
    if (lstat(path, &file) != 0)
        return true;
    if (!S_ISSOCK(file.st_mode))
        return fail(error, "cannot listen at %s: it exists, and is not a socket", path);
    const int fd = message_connect(path);
    if (fd < 0 && errno == ECONNREFUSED && unlink(path) == 0)
        return true;
    if (fd < 0)
        return fail(error, "cannot listen at %s: %s", path, g_strerror(errno));
    close(fd);
    return fail(error, "cannot listen at %s: another daemon is there", path);
}

/* Where other users may join, anyone can connect, and is then checked by SO_PEERCRED. */
static int listen_at(const RecordOptions *options, GError **error)
{
    if (!clear_place(options->socket, error))
        return -1;
    const mode_t mask = umask(options->allowed_count ? 0111 : 0177);
    const int fd = message_listen(options->socket);
    if (fd < 0)
        fail(error, "cannot listen at %s: %s", options->socket, g_strerror(errno));
    umask(mask);
    return fd;
}

static bool serve(const RecordOptions *options, int listener, int signals, GError **error)
{
    static const CollectorHooks hooks = {
        .changed = maintain, .admits = admits, .joining = watch, .answer = answer};
    g_autoptr(Capture) capture = capture_new(options, error);
    if (!capture)
        return false;
    Daemon daemon = {.archive = {.options = options, .capture = capture}};
    Archive *archive = &daemon.archive;
    g_autoptr(Reservations) reservations = reservations_new(archive, error);
    if (!reservations)
        return false;
    daemon.reservations = reservations;
    bool ending = false;
    g_autoptr(Collector) collector = collector_new_at(listener, capture, &hooks, &daemon, error);
    archive->collector = collector;
    g_autoptr(Watcher) watcher =
        collector ? watcher_new(collector, options, NULL, NULL, error) : NULL;
    archive->watcher = watcher;
    if (!watcher || (!options->stopped && !options->advertises && !archive_start(archive, error)))
        return false;
    g_unix_fd_add(signals, G_IO_IN, take_signal, &ending);
    while (!ending)
        g_main_context_iteration(NULL, true);
    const bool whole = archive_stop(archive, error);
    g_free(archive->last_failure);
    return whole;
}

static bool run_daemon(const RecordOptions *options, GError **error)
{
    if (!options->socket || !options->folder || options->operands[0])
        return fail(error, "daemon takes --socket PATH and --dir DIR; see heddle daemon --help");
    const int signals = watch_signals();
    if (g_mkdir_with_parents(options->folder, 0700) != 0 || access(options->folder, W_OK) != 0)
        return fail(error, "cannot write in %s: %s", options->folder, g_strerror(errno));
    const int listener = listen_at(options, error);
    if (listener < 0)
        return false;
    const bool served = serve(options, listener, signals, error);
    if (options->socket[0] != '@')
        unlink(options->socket);
    return served;
}

int daemon_main(const RecordOptions *options)
{
    g_autoptr(GError) error = NULL;
    return run_daemon(options, &error) ? 0 : say_failure(error);
}
