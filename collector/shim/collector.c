#include "collector/shim/collector.h"

#include "collector/os/message.h"
#include "collector/os/procfs.h"
#include "collector/shim/connections.h"
#include "collector/shim/fork_tree.h"
#include "common/fail.h"
#include "preload/boundaries.h"

#include <errno.h>
#include <glib-unix.h>
#include <sys/eventfd.h>
#include <sys/random.h>

enum { TICK_MS = 100, TICKS_PER_FLUSH = 5 };

/* A process shows no environment in the middle of an exec, or if it is another user's. */
enum { UNSEEN_LAUNCH_TICKS = 10 };

struct Collector {
    Capture *capture;
    Recording *recording;
    CollectorHooks hooks;
    void *context;
    ProbeHandler *handle_probes;
    void *probes_context;
    uint64_t name, key;
    Connections *connections;
    GuestListeners *guests; /* NULL for the daemon, whose socket is a file */
    Server *server;
    int ended_fd, named_fd; /* eventfds: a tree has ended; the awaited names are there */
    guint ended_source, tick_source;
    GPtrArray *trees;
    unsigned ticks;
    unsigned last_busy_tick; /* when a process was last traced, or seen to be starting */
    bool joined;
};

static void tree_ended(void *context)
{
    eventfd_write(((Collector *)context)->ended_fd, 1);
}

/* The launch was published before it was made, but may still be in its ring. */
static ProcessId find_launcher(Collector *collector, uint64_t birth)
{
    Launches *launches = collector->capture->tasks->launches;
    ProcessId launcher = launches_remove(launches, birth);
    for (guint i = collector->trees->len; birth && launcher == NO_ID && i-- > 0;) {
        fork_tree_drain(collector->trees->pdata[i]);
        launcher = launches_remove(launches, birth);
    }
    return launcher;
}

/* These two return the memory to give the program, or -1. */
static int add_tree(Collector *collector, Tracee *root, bool is_attached, GError **error)
{
    int shared_fd = -1;
    ForkTree *tree = fork_tree_new(collector->server, collector->guests, root, is_attached,
                                   tree_ended, collector, &shared_fd, error);
    if (tree)
        g_ptr_array_add(collector->trees, tree);
    else if (shared_fd >= 0)
        close(shared_fd);
    return tree ? shared_fd : -1;
}

static int admit_tree(Collector *collector, struct ucred peer, const Hello *hello)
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
    Tracee *root = tracee_new(collector->capture->tasks, peer.pid,
                              hello->birth ? ORIGIN_EXEC : ORIGIN_START, launcher);
    g_autoptr(GError) error = NULL;
    const int shared_fd = add_tree(collector, root, false, &error);
    collector->joined = true;
    if (shared_fd < 0)
        recording_note(recording, NOTE_UNTRACED, "pid %d was not traced: %s", peer.pid,
                       error->message);
    return shared_fd;
}

static void admit(Collector *collector, int socket, struct ucred peer, const Hello *hello)
{
    const int shared_fd = admit_tree(collector, peer, hello);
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
    /* The shim connects when the program loads a library. */
    if (collector->guests)
        guest_listeners_reach(collector->guests, pid);
    Tracee *root = tracee_new(collector->capture->tasks, pid, ORIGIN_ATTACH, NO_ID);
    return add_tree(collector, root, true, error);
}

static bool is_probe_question(const Collector *collector, const ClientMessage *message)
{
    const ProbeQuestion *question = message->bytes;
    return message->size >= sizeof *question && question->magic == PROBE_QUESTION_MAGIC &&
           question->key == collector->key && question->count <= MAX_LISTED_MODULES &&
           message->size == probe_question_bytes(question) &&
           question->reason != QUESTION_AT_ATTACH &&
           (!collector->hooks.admits ||
            collector->hooks.admits(collector->context, message->peer.uid));
}

void collector_set_probe_handler(Collector *collector, ProbeHandler *handle, void *context)
{
    collector->handle_probes = handle;
    collector->probes_context = context;
}

static void receive(void *context, const ClientMessage *message)
{
    Collector *collector = context;
    const Hello *hello = message->bytes;
    if (message->is_request && collector->hooks.answer)
        collector->hooks.answer(collector->context, message->socket, message->peer.uid,
                                message->bytes, message->size);
    else if (message->size == sizeof *hello && hello->key == collector->key)
        admit(collector, message->socket, message->peer, hello);
    else if (collector->handle_probes && is_probe_question(collector, message))
        collector->handle_probes(collector->probes_context, message->socket, message->peer.pid,
                                 message->bytes);
}

static gboolean free_ended_trees(int fd, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    Collector *collector = data;
    eventfd_read(fd, &(eventfd_t){0});
    collector->last_busy_tick = collector->ticks;
    for (guint i = collector->trees->len; i-- > 0;)
        if (fork_tree_has_ended(collector->trees->pdata[i]))
            g_ptr_array_remove_index(collector->trees, i);
    collector->hooks.changed(collector->context);
    return G_SOURCE_CONTINUE;
}

static void maintain(Collector *collector)
{
    Recording *recording = collector->recording;
    RECORDING_LOCKED(recording);
    clock_correct(&recording->clock);
    object_namer_tick(collector->capture->objects);
    launches_settle(collector->capture->tasks->launches, clock_now_ns(&recording->clock));
    task_table_look_for_io_uring(collector->capture->tasks, clock_now_ns(&recording->clock));
    if (collector->guests)
        guest_listeners_tick(collector->guests);
    if (collector->ticks++ % TICKS_PER_FLUSH == 0)
        trace_writer_flush(recording->writer);
    trace_writer_tick(recording->writer, clock_now_ns(&recording->clock));
}

static gboolean tick(void *data)
{
    Collector *collector = data;
    connections_tick(collector->connections);
    maintain(collector);
    collector->hooks.changed(collector->context);
    return G_SOURCE_CONTINUE;
}

static void settle_sockets(void *context, uint64_t round_start_ns)
{
    const Recording *recording = context;
    const uint64_t now_ns = clock_now_ns(&recording->clock);
    const uint64_t round_ns = clock_system_ns(CLOCK_MONOTONIC) - round_start_ns;
    if (recording->sockets && now_ns > round_ns)
        socket_queue_settle(recording->sockets, now_ns - round_ns);
}

Collector *collector_new_at(int listener, Capture *capture, const CollectorHooks *hooks,
                            void *context, GError **error)
{
    g_autoptr(Collector) collector = g_new(Collector, 1);
    *collector = (Collector){
        .capture = capture,
        .recording = capture->recording,
        .hooks = *hooks,
        .context = context,
        .connections = listener < 0 ? NULL : connections_new(listener, receive, collector),
        .ended_fd = listener < 0 ? -1 : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .trees = g_ptr_array_new_with_free_func((GDestroyNotify)fork_tree_free)};
    if (!collector->connections || collector->ended_fd < 0) {
        fail(error, "cannot listen for programs: %s", g_strerror(errno));
        return NULL;
    }
    collector->server =
        server_new(&capture->recording->lock, settle_sockets, capture->recording, error);
    if (!collector->server)
        return NULL;
    capture->recording->open_to_others = hooks->admits != NULL;
    collector->ended_source =
        g_unix_fd_add(collector->ended_fd, G_IO_IN, free_ended_trees, collector);
    collector->tick_source = g_timeout_add(TICK_MS, tick, collector);
    return g_steal_pointer(&collector);
}

/* Abstract, so that it can be reached after chroot or setuid. Its name is public; the key is not.
 */
Collector *collector_new(Capture *capture, GHookFunc changed, void *context, GError **error)
{
    uint64_t random[2] = {0};
    const bool has_random = getrandom(random, sizeof random, 0) == sizeof random;
    g_autofree char *address = g_strdup_printf("@heddle-%016lx", random[0]);
    Collector *collector = collector_new_at(has_random ? message_listen(address) : -1, capture,
                                            &(CollectorHooks){.changed = changed}, context, error);
    if (collector) {
        collector->name = random[0];
        collector->key = random[1];
        collector->guests = guest_listeners_new(collector->connections, address);
    }
    return collector;
}

Capture *collector_capture(const Collector *collector)
{
    return collector->capture;
}

static void each_tree(Collector *collector, void (*visit)(ForkTree *))
{
    for (guint i = 0; i < collector->trees->len; i++)
        visit(collector->trees->pdata[i]);
}

void collector_drain(Collector *collector)
{
    RECORDING_LOCKED(collector->recording);
    each_tree(collector, fork_tree_drain);
}

void collector_flush_messages(Collector *collector)
{
    Recording *recording = collector->recording;
    RECORDING_LOCKED(recording);
    const uint64_t start_ns = clock_now_ns(&recording->clock);
    each_tree(collector, fork_tree_drain);
    if (recording->sockets)
        socket_queue_flush(recording->sockets, start_ns);
}

static void *wait_for_names(void *data)
{
    const Collector *collector = data;
    capture_await_names(collector->capture);
    eventfd_write(collector->named_fd, 1);
    return NULL;
}

void collector_await_names(Collector *collector, int fd, GHookFunc serve, void *context)
{
    const int named_fd = collector->named_fd = eventfd(0, EFD_CLOEXEC);
    GThread *waiter = g_thread_try_new("await names", wait_for_names, collector, NULL);
    /* The program may have used up the limit on processes. */
    if (!waiter)
        wait_for_names(collector);
    /* Without a descriptor to spare, no program could be let in either. */
    while (named_fd >= 0 && !connections_greet_until(collector->connections, named_fd, fd))
        if (serve)
            serve(context);
    if (waiter)
        g_thread_join(waiter);
    close(named_fd);
}

bool collector_begin_trace(Collector *collector, const char *path, TraceLimits limits,
                           GError **error)
{
    RECORDING_LOCKED(collector->recording);
    each_tree(collector, fork_tree_drain);
    if (!capture_begin(collector->capture, path, limits, error))
        return false;
    each_tree(collector, fork_tree_restate);
    capture_turn(collector->capture, path != NULL);
    return true;
}

bool collector_end_trace(Collector *collector, GError **error)
{
    Recording *recording = collector->recording;
    yielding_lock_take(&recording->lock);
    each_tree(collector, fork_tree_drain);
    recording_turn(recording, false);
    each_tree(collector, fork_tree_drain);
    g_mutex_unlock(&recording->lock.mutex);
    collector_await_names(collector, -1, NULL, NULL);
    capture_finish(collector->capture);
    /* A finished writer no longer changes. */
    const char *failure = trace_writer_failure(recording->writer);
    const bool whole = !failure || fail(error, "%s; the trace is whole up to there", failure);
    collector_begin_trace(collector, NULL, (TraceLimits){0}, NULL);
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
    if (collector->trees->len > 0)
        return false;
    if (!launches_settle(collector->capture->tasks->launches, clock_now_ns(&recording->clock)))
        return true;
    /* A launched program may have died before joining, as it does when a library is missing. */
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
    for (guint i = 0; maps && i < collector->trees->len; i++)
        if (fork_tree_is_mapped_in(collector->trees->pdata[i], maps))
            return true;
    return false;
}

bool collector_follows(const Collector *collector, pid_t pid)
{
    g_autofree char *address = g_strdup_printf("@heddle-%016lx", collector->name);
    return is_traced(collector, pid) || procfs_environment_has(pid, address);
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
        const pid_t parent = procfs_parent(g_array_index(pids, pid_t, i));
        if (parent < 0 || is_traced(collector, parent))
            g_array_remove_index_fast(pids, i);
    }
    return pids;
}

void collector_free(Collector *collector)
{
    g_clear_handle_id(&collector->ended_source, g_source_remove);
    g_clear_handle_id(&collector->tick_source, g_source_remove);
    g_ptr_array_unref(collector->trees);
    g_clear_pointer(&collector->guests, guest_listeners_free);
    g_clear_pointer(&collector->connections, connections_free);
    g_clear_pointer(&collector->server, server_free);
    if (collector->ended_fd >= 0)
        close(collector->ended_fd);
    g_free(collector);
}
