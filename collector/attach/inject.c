#include "collector/attach/inject.h"

#include "collector/attach/confinement.h"
#include "collector/attach/inspect.h"
#include "collector/attach/loading.h"
#include "collector/attach/mapped_files.h"
#include "collector/attach/patching.h"
#include "collector/attach/rebind.h"
#include "collector/attach/remote_call.h"
#include "collector/attach/safety.h"
#include "collector/os/procfs.h"
#include "collector/os/say.h"
#include "common/arrays.h"
#include "common/fail.h"

#include <errno.h>

G_STATIC_ASSERT(sizeof(EntryRequest) <= CALLER_SCRATCH_BYTES &&
                sizeof(DescribeRequest) <= CALLER_SCRATCH_BYTES);

enum { ENTRY_TRIES = 100 };

typedef struct {
    const AttachOrder *order;
    Remote *remote;
    Walker *walker;
    Seized *seized;
    Attachment attachment;
    GHashTable *handles; /* by descriptor */
} Attempt;

static bool attempt_begin(Attempt *attempt, pid_t pid, GError **error)
{
    attempt->remote = remote_open(pid);
    if (!attempt->remote) {
        fail(error, "its memory cannot be opened: %s", g_strerror(errno));
        return false;
    }
    attempt->walker = walker_new(attempt->remote);
    attempt->seized = seized_new(attempt->remote);
    attempt->handles = g_hash_table_new(NULL, NULL);
    remote_list_modules(attempt->remote);
    return true;
}

static void attempt_end(Attempt *attempt)
{
    g_clear_pointer(&attempt->seized, seized_free);
    g_clear_pointer(&attempt->walker, walker_free);
    g_clear_pointer(&attempt->remote, remote_free);
    g_clear_pointer(&attempt->handles, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Attempt, attempt_end)

static bool is_channel(pid_t tid, const char *fd)
{
    g_autofree char *target = procfs_link("%d/fd/%s", tid, fd);
    return target && (g_str_has_prefix(target, "socket:") || g_str_has_prefix(target, "pipe:") ||
                      g_str_has_prefix(target, "anon_inode:[event"));
}

static bool describe_channels(Attempt *attempt, Caller *caller, GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/fd", attempt->remote->tid);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name = ""; folder && name;) {
        DescribeRequest request = {0};
        while (request.count < DESCRIBED_AT_ONCE && (name = g_dir_read_name(folder)))
            if (is_channel(attempt->remote->tid, name))
                request.handles[request.count++] = g_ascii_strtoull(name, NULL, 10);
        if (!caller_ask(caller, (uint64_t)attempt->attachment.describe, &request, sizeof request,
                        error))
            return false;
        for (const uint64_t *handle = request.handles; handle < request.handles + DESCRIBED_AT_ONCE;
             handle++)
            if (*handle > UINT32_MAX)
                g_hash_table_insert(attempt->handles, GINT_TO_POINTER((int)*handle),
                                    GSIZE_TO_POINTER(*handle));
    }
    return true;
}

/* Leaves every thread stopped. `*result` is what the shim said. */
static bool try_to_enter(Attempt *attempt, int shared_fd, EntryResult *result, GError **error)
{
    SeizedThread *thread = safety_reach(attempt->seized, attempt->walker, SAFE_TO_ENTER, error);
    if (!thread || !loading_read_attachment(attempt->remote, &attempt->attachment, error) ||
        !loading_check_unclaimed(attempt->remote, &attempt->attachment, error))
        return false;
    /* A recorder that was killed has left its probes in. */
    if (!patching_take_out(attempt->seized, attempt->walker, &attempt->attachment))
        return true;
    g_autoptr(Caller) caller = caller_begin(attempt->seized, thread, error);
    EntryRequest request = attempt->order->request;
    if (!caller || !confinement_tell_shim(attempt->seized, caller, &attempt->attachment, error) ||
        (request.socket = caller_post_descriptor(caller, shared_fd, error)) < 0)
        return false;
    const bool asked =
        caller_ask(caller, (uint64_t)attempt->attachment.enter, &request, sizeof request, error);
    caller_close_descriptor(caller, request.socket);
    *result = request.result;
    return asked && (*result != ENTRY_MADE || !(attempt->order->groups & WATCH_SOCKET) ||
                     (mapped_files_tell(attempt->remote, caller, &attempt->attachment, error) &&
                      describe_channels(attempt, caller, error)));
}

static bool enter(Attempt *attempt, int shared_fd, GError **error)
{
    EntryResult result = ENTRY_TOO_SOON;
    for (int tries = 0; result == ENTRY_TOO_SOON && tries < ENTRY_TRIES; tries++) {
        if (tries > 0)
            patching_pause(attempt->seized);
        if (!try_to_enter(attempt, shared_fd, &result, error))
            return false;
    }
    if (result == ENTRY_FORBIDDEN)
        return fail(error, "it has forbidden what the shim needs, such as reading the clock");
    if (result == ENTRY_TOO_SOON)
        return fail(error, "a thread that it has created has yet to run; try again");
    return result == ENTRY_MADE || fail(error, "it is out of memory or of descriptors");
}

static bool report_snapshots(Attempt *attempt, SnapshotFunc *report, void *context, GError **error)
{
    g_autofree ThreadSnapshot *snapshot = g_new(ThreadSnapshot, 1);
    bool heard = true;
    for (guint i = 0; heard && i < attempt->seized->threads->len; i++) {
        const SeizedThread *thread = attempt->seized->threads->pdata[i];
        snapshot_take(snapshot, attempt->remote, thread, walker_take(attempt->walker, thread),
                      &attempt->attachment, attempt->order->groups, attempt->handles);
        heard = report(snapshot, context);
    }
    return (heard && report(NULL, context)) || fail(error, "heddle did not answer");
}

bool inject_shim(const AttachOrder *order, int shared_fd, SnapshotFunc *report, void *context,
                 GError **error)
{
    g_auto(Attempt) attempt = {.order = order};
    return attempt_begin(&attempt, order->pid, error) &&
           loading_load_shim(attempt.seized, attempt.walker, order->request.shim_path, error) &&
           enter(&attempt, shared_fd, error) &&
           report_snapshots(&attempt, report, context, error) &&
           rebind_to_shim(attempt.remote, &attempt.attachment, order->groups, error);
}

bool report_threads(const AttachOrder *order, SnapshotFunc *report, void *context, GError **error)
{
    g_auto(Attempt) attempt = {.order = order};
    return attempt_begin(&attempt, order->pid, error) && seized_stop(attempt.seized, error) &&
           report_snapshots(&attempt, report, context, error);
}

ProbeResult inject_probes(pid_t pid, const ProbeOrder *order, int file)
{
    g_auto(Attempt) attempt = {0};
    return attempt_begin(&attempt, pid, NULL) &&
                   loading_read_attachment(attempt.remote, &attempt.attachment, NULL)
               ? patching_put_in(attempt.seized, attempt.walker, &attempt.attachment, order, file)
               : PROBES_FAILED;
}

static bool has_region(pid_t pid, uint64_t inode)
{
    g_autoptr(GArray) tids = procfs_threads(pid);
    return tids->len && procfs_maps_memfd(g_array_index(tids, pid_t, 0), inode);
}

static bool restore(pid_t pid, uint64_t inode, GError **error)
{
    g_auto(Attempt) attempt = {0};
    if (!inspect_untraced(pid, error) || !attempt_begin(&attempt, pid, error))
        return false;
    for (int tries = 0; tries < ENTRY_TRIES; tries++) {
        if (!safety_reach(attempt.seized, attempt.walker, SAFE_TO_REBIND, error))
            return false;
        /* Another heddle may have attached meanwhile. */
        if (!has_region(pid, inode))
            return true;
        if (!loading_read_attachment(attempt.remote, &attempt.attachment, error) ||
            !rebind_to_real(attempt.remote, &attempt.attachment,
                            patching_has_stubs(attempt.remote, &attempt.attachment), error))
            return false;
        if (patching_take_out(attempt.seized, attempt.walker, &attempt.attachment))
            return true;
        patching_pause(attempt.seized);
    }
    return fail(error, "a thread stayed within a probe");
}

static void restore_if_ours(pid_t pid, uint64_t inode)
{
    g_autoptr(GError) error = NULL;
    if (has_region(pid, inode) && !restore(pid, inode, &error) && has_region(pid, inode))
        say("the calls of pid %d still pass through the shim, which does no harm: %s", pid,
            error->message);
}

void inject_undo(const Hooked *hooked, size_t count, pid_t collector_pid)
{
    /* Parents are unhooked first, so that they fork no more hooked children. */
    for (size_t i = 0; i < count; i++)
        restore_if_ours(hooked[i].pid, hooked[i].inode);
    g_autoptr(GArray) pids = count ? procfs_processes() : ARRAY_OF(pid_t);
    FOR_EACH(pid_t, pid, pids) {
        g_autofree char *maps = *pid == collector_pid ? NULL : procfs_read("%d/maps", *pid);
        for (size_t i = 0; i < count; i++)
            if (*pid != hooked[i].pid && procfs_maps_have_memfd(maps, hooked[i].inode))
                restore_if_ours(*pid, hooked[i].inode);
    }
}
