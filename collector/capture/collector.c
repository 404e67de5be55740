#include "collector/capture/collector.h"

#include "collector/capture/family.h"
#include "collector/capture/launches.h"
#include "collector/capture/object_namer.h"
#include "collector/capture/procfs.h"
#include "collector/message.h"
#include "collector/trace/fail.h"
#include "preload/boundaries.h"

#include <errno.h>
#include <glib-unix.h>
#include <sys/eventfd.h>
#include <sys/random.h>

enum { TICK_MS = 100, TICKS_PER_FLUSH = 5, MAX_MESSAGE_BYTES = 8192 };

/* A process shows no environment in the middle of an exec, or if it is another user's. */
enum { UNSEEN_LAUNCH_TICKS = 10 };

/* Connected, and yet to say hello. */
typedef struct {
    Collector *collector;
    int fd;
    guint source;
    int64_t deadline_us;
} Caller;

struct Collector {
    Recording *recording;
    CollectorHooks hooks;
    void *context;
    uint64_t name, key;
    int listener, ended_fd;
    guint listener_source, ended_source, tick_source;
    GPtrArray *callers, *families;
    unsigned ticks;
    unsigned last_busy_tick; /* when a process was last traced, or seen on its way */
    bool joined;
};

static void free_caller(void *data)
{
    Caller *caller = data;
    g_source_remove(caller->source);
    close(caller->fd);
    g_free(caller);
}

static void family_ended(void *context)
{
    eventfd_write(((Collector *)context)->ended_fd, 1);
}

/* The launch was published before it was made, but may still be in its ring. */
static ProcessId find_launcher(Collector *collector, uint64_t birth)
{
    Launches *launches = collector->recording->launches;
    ProcessId launcher = launches_remove(launches, birth);
    for (guint i = collector->families->len; birth && launcher == NO_ID && i-- > 0;) {
        family_drain(collector->families->pdata[i]);
        launcher = launches_remove(launches, birth);
    }
    return launcher;
}

/* Returns the memory to give the program, or -1. */
static int found_family(Collector *collector, struct ucred peer, const Hello *hello)
{
    Recording *recording = collector->recording;
    RECORDING_LOCKED(recording);
    if (collector->hooks.admits && !collector->hooks.admits(collector->context, peer.uid)) {
        recording_note(
            recording, NOTE_UNTRACED,
            "a process of user %u was not traced, because no --allow-user names that user",
            peer.uid);
        return -1;
    }
    if (hello->version != LAYOUT_VERSION || hello->rows != ROW_COUNT) {
        recording_note(recording, NOTE_UNTRACED,
                       "pid %d was not traced, because it has another version of libheddle.so",
                       peer.pid);
        return -1;
    }
    const ProcessId launcher = find_launcher(collector, hello->birth);
    Tracee *founder =
        tracee_new(recording, peer.pid, hello->birth ? ORIGIN_EXEC : ORIGIN_START, launcher);
    g_autoptr(GError) error = NULL;
    int shared_fd = -1;
    Family *family = family_new(founder, family_ended, collector, &shared_fd, &error);
    collector->joined = true;
    if (family) {
        g_ptr_array_add(collector->families, family);
        return shared_fd;
    }
    recording_note(recording, NOTE_UNTRACED, "pid %d was not traced: %s", peer.pid, error->message);
    if (shared_fd >= 0)
        close(shared_fd);
    return -1;
}

static void admit(Collector *collector, int socket, struct ucred peer, const Hello *hello)
{
    const int shared_fd = found_family(collector, peer, hello);
    if (shared_fd < 0)
        return;
    if (collector->hooks.joining)
        collector->hooks.joining(collector->context, peer.pid);
    if (!message_send(socket, "", 1, shared_fd)) {
        RECORDING_LOCKED(collector->recording);
        recording_note(collector->recording, NOTE_UNTRACED,
                       "pid %d was not traced: it could not wait for the collector", peer.pid);
    }
    close(shared_fd);
}

int collector_adopt(Collector *collector, pid_t pid, GError **error)
{
    RECORDING_LOCKED(collector->recording);
    Tracee *founder = tracee_new(collector->recording, pid, ORIGIN_ATTACH, NO_ID);
    int shared_fd = -1;
    Family *family = family_new(founder, family_ended, collector, &shared_fd, error);
    if (!family)
        return -1;
    g_ptr_array_add(collector->families, family);
    return shared_fd;
}

static gboolean hear_hello(int fd, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    Collector *collector = ((Caller *)data)->collector;
    union {
        Hello hello;
        char text[MAX_MESSAGE_BYTES];
    } message;
    struct ucred peer;
    const ssize_t size =
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0
            ? recv(fd, &message, sizeof message, 0)
            : -1;
    if (size > 0 && message.text[0] == '{' && collector->hooks.answer)
        collector->hooks.answer(collector->context, fd, peer.uid, message.text, (size_t)size);
    else if (size == sizeof message.hello && message.hello.key == collector->key)
        admit(collector, fd, peer, &message.hello);
    g_ptr_array_remove_fast(collector->callers, data);
    return G_SOURCE_CONTINUE;
}

static gboolean accept_caller(int listener, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    Collector *collector = data;
    const int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0) {
        Caller *caller = g_new(Caller, 1);
        *caller = (Caller){collector, fd, g_unix_fd_add(fd, G_IO_IN, hear_hello, caller),
                           g_get_monotonic_time() + STALL_LIMIT_MS * 1000};
        g_ptr_array_add(collector->callers, caller);
    } else if (errno != EAGAIN) {
        /* Out of descriptors, the listener stays readable. The next tick tries again. */
        collector->listener_source = 0;
        return G_SOURCE_REMOVE;
    }
    return G_SOURCE_CONTINUE;
}

static void watch_listener(Collector *collector)
{
    collector->listener_source =
        g_unix_fd_add(collector->listener, G_IO_IN, accept_caller, collector);
}

static bool has_ended(Collector *collector, const Family *family)
{
    RECORDING_LOCKED(collector->recording);
    return family_has_ended(family);
}

static gboolean bury_families(int fd, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    Collector *collector = data;
    eventfd_read(fd, &(eventfd_t){0});
    collector->last_busy_tick = collector->ticks;
    for (guint i = collector->families->len; i-- > 0;)
        if (has_ended(collector, collector->families->pdata[i]))
            g_ptr_array_remove_index(collector->families, i);
    collector->hooks.changed(collector->context);
    return G_SOURCE_CONTINUE;
}

static void keep_up(Collector *collector)
{
    Recording *recording = collector->recording;
    RECORDING_LOCKED(recording);
    clock_correct(&recording->clock);
    object_namer_tick(recording->objects);
    launches_settle(recording->launches, clock_now_ns(&recording->clock));
    if (collector->ticks++ % TICKS_PER_FLUSH == 0)
        trace_writer_flush(recording->writer);
}

static gboolean tick(void *data)
{
    Collector *collector = data;
    for (guint i = collector->callers->len; i-- > 0;)
        if (((Caller *)collector->callers->pdata[i])->deadline_us < g_get_monotonic_time())
            g_ptr_array_remove_index_fast(collector->callers, i);
    if (!collector->listener_source)
        watch_listener(collector);
    keep_up(collector);
    collector->hooks.changed(collector->context);
    return G_SOURCE_CONTINUE;
}

Collector *collector_new_at(int listener, Recording *recording, const CollectorHooks *hooks,
                            void *context, GError **error)
{
    g_autoptr(Collector) collector = g_new(Collector, 1);
    *collector =
        (Collector){.recording = recording,
                    .hooks = *hooks,
                    .context = context,
                    .listener = listener,
                    .ended_fd = listener < 0 ? -1 : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                    .callers = g_ptr_array_new_with_free_func(free_caller),
                    .families = g_ptr_array_new_with_free_func((GDestroyNotify)family_free)};
    if (collector->ended_fd < 0) {
        fail(error, "cannot listen for programs: %s", g_strerror(errno));
        return NULL;
    }
    recording->open_to_others = hooks->admits != NULL;
    watch_listener(collector);
    collector->ended_source = g_unix_fd_add(collector->ended_fd, G_IO_IN, bury_families, collector);
    collector->tick_source = g_timeout_add(TICK_MS, tick, collector);
    return g_steal_pointer(&collector);
}

/* Abstract, so that it can be reached after chroot or setuid. Its name is public; the key is not.
 */
Collector *collector_new(Recording *recording, GHookFunc changed, void *context, GError **error)
{
    uint64_t random[2] = {0};
    const bool has_random = getrandom(random, sizeof random, 0) == sizeof random;
    g_autofree char *address = g_strdup_printf("@heddle-%016lx", random[0]);
    Collector *collector = collector_new_at(has_random ? message_listen(address) : -1, recording,
                                            &(CollectorHooks){.changed = changed}, context, error);
    if (collector) {
        collector->name = random[0];
        collector->key = random[1];
    }
    return collector;
}

static void each_family(Collector *collector, void (*visit)(Family *))
{
    for (guint i = 0; i < collector->families->len; i++)
        visit(collector->families->pdata[i]);
}

void collector_drain(Collector *collector)
{
    RECORDING_LOCKED(collector->recording);
    each_family(collector, family_drain);
}

bool collector_begin_trace(Collector *collector, const char *path, uint64_t max_bytes,
                           GError **error)
{
    RECORDING_LOCKED(collector->recording);
    each_family(collector, family_drain);
    if (!recording_begin(collector->recording, path, max_bytes, error))
        return false;
    each_family(collector, family_restate);
    recording_turn(collector->recording, path != NULL);
    return true;
}

bool collector_end_trace(Collector *collector, GError **error)
{
    Recording *recording = collector->recording;
    g_mutex_lock(&recording->lock);
    each_family(collector, family_drain);
    recording_turn(recording, false);
    each_family(collector, family_drain);
    g_mutex_unlock(&recording->lock);
    recording_finish(recording);
    /* A finished writer no longer changes. */
    const char *failure = trace_writer_failure(recording->writer);
    const bool whole = !failure || fail(error, "%s; the trace is whole up to there", failure);
    collector_begin_trace(collector, NULL, 0, NULL);
    return whole;
}

char *collector_invitation(const Collector *collector)
{
    return g_strdup_printf("@heddle-%016lx#%016lx#%016x", collector->name, collector->key, 0);
}

bool collector_is_idle(Collector *collector)
{
    Recording *recording = collector->recording;
    RECORDING_LOCKED(recording);
    if (collector->families->len > 0)
        return false;
    if (!launches_settle(recording->launches, clock_now_ns(&recording->clock)))
        return true;
    /* What was launched may have died on its way, as it does when a library is missing. */
    if (collector->ticks - collector->last_busy_tick < UNSEEN_LAUNCH_TICKS)
        return false;
    g_autofree char *address = g_strdup_printf("@heddle-%016lx", collector->name);
    if (!procfs_any_environment_has(address))
        return true;
    collector->last_busy_tick = collector->ticks;
    return false;
}

bool collector_was_joined(const Collector *collector)
{
    return collector->joined;
}

static bool is_traced(const Collector *collector, pid_t pid)
{
    g_autofree char *maps = pid == getpid() ? NULL : procfs_read("%d/maps", pid);
    for (guint i = 0; maps && i < collector->families->len; i++)
        if (family_is_mapped_in(collector->families->pdata[i], maps))
            return true;
    return false;
}

GArray *collector_processes(Collector *collector)
{
    /* A process that has made no call since its fork is in no table of ours. */
    GArray *pids = procfs_processes();
    for (guint i = pids->len; i-- > 0;)
        if (!is_traced(collector, g_array_index(pids, pid_t, i)))
            g_array_remove_index_fast(pids, i);
    return pids;
}

GArray *collector_topmost_processes(Collector *collector)
{
    GArray *pids = collector_processes(collector);
    for (guint i = pids->len; i-- > 0;) {
        g_autofree char *status = procfs_read("%d/status", g_array_index(pids, pid_t, i));
        if (!status || is_traced(collector, (pid_t)procfs_field(status, "PPid")))
            g_array_remove_index_fast(pids, i);
    }
    return pids;
}

void collector_free(Collector *collector)
{
    g_clear_handle_id(&collector->listener_source, g_source_remove);
    g_clear_handle_id(&collector->ended_source, g_source_remove);
    g_clear_handle_id(&collector->tick_source, g_source_remove);
    if (collector->listener >= 0)
        close(collector->listener);
    g_ptr_array_unref(collector->callers);
    g_ptr_array_unref(collector->families);
    if (collector->ended_fd >= 0)
        close(collector->ended_fd);
    g_free(collector);
}
