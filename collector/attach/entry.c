#include "collector/attach/entry.h"

#include "collector/attach/inspect.h"
#include "collector/attach/loading.h"
#include "collector/attach/loan.h"
#include "collector/attach/rebind.h"
#include "collector/attach/safety.h"
#include "collector/os/procfs.h"
#include "collector/os/say.h"
#include "common/fail.h"

#include <errno.h>

G_STATIC_ASSERT(sizeof(EntryRequest) <= LOAN_SCRATCH_BYTES &&
                sizeof(DescribeRequest) <= LOAN_SCRATCH_BYTES);

enum { ENTRY_TRIES = 100, ENTRY_PAUSE_US = 2000 };

typedef struct {
    const EntryOrder *order;
    Remote *remote;
    Stacks *stacks;
    Seizure *seizure;
    Attachment attachment;
    GHashTable *handles; /* by descriptor */
} Visit;

static bool visit_begin(Visit *visit, pid_t pid, GError **error)
{
    visit->remote = remote_open(pid);
    if (!visit->remote) {
        fail(error, "its memory cannot be opened: %s", g_strerror(errno));
        return false;
    }
    visit->stacks = stacks_new(visit->remote);
    visit->seizure = seizure_new(visit->remote);
    visit->handles = g_hash_table_new(NULL, NULL);
    remote_list_modules(visit->remote);
    return true;
}

static void visit_end(Visit *visit)
{
    g_clear_pointer(&visit->seizure, seizure_free);
    g_clear_pointer(&visit->stacks, stacks_free);
    g_clear_pointer(&visit->remote, remote_free);
    g_clear_pointer(&visit->handles, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Visit, visit_end)

/* Calls a function of the shim with a request, and reads that back. */
static bool ask_shim(Visit *visit, Loan *loan, uint64_t function, void *request, size_t bytes,
                     GError **error)
{
    if (!remote_write(visit->remote, loan_scratch(loan), request, bytes))
        return fail(error, "it has exited");
    return loan_call(loan, function, loan_scratch(loan), 0, error) &&
           (remote_read(visit->remote, loan_scratch(loan), request, bytes) ||
            fail(error, "it has exited"));
}

static bool is_channel(pid_t tid, const char *fd)
{
    g_autofree char *target = procfs_link("%d/fd/%s", tid, fd);
    return target && (g_str_has_prefix(target, "socket:") || g_str_has_prefix(target, "pipe:") ||
                      g_str_has_prefix(target, "anon_inode:[event"));
}

static bool describe_channels(Visit *visit, Loan *loan, GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/fd", visit->remote->tid);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name = ""; folder && name;) {
        DescribeRequest request = {0};
        while (request.count < DESCRIBED_AT_ONCE && (name = g_dir_read_name(folder)))
            if (is_channel(visit->remote->tid, name))
                request.handles[request.count++] = g_ascii_strtoull(name, NULL, 10);
        if (!ask_shim(visit, loan, (uint64_t)visit->attachment.describe, &request, sizeof request,
                      error))
            return false;
        for (const uint64_t *handle = request.handles; handle < request.handles + DESCRIBED_AT_ONCE;
             handle++)
            if (*handle > UINT32_MAX)
                g_hash_table_insert(visit->handles, GINT_TO_POINTER((int)*handle),
                                    GSIZE_TO_POINTER(*handle));
    }
    return true;
}

/* Leaves every thread stopped. `*result` is what the shim said. */
static bool try_to_enter(Visit *visit, int shared_fd, EntryResult *result, GError **error)
{
    SeizedThread *thread = safety_reach(visit->seizure, visit->stacks, SAFE_TO_ENTER, error);
    if (!thread || !loading_read_attachment(visit->remote, &visit->attachment, error) ||
        !loading_check_unclaimed(visit->remote, &visit->attachment, error))
        return false;
    g_autoptr(Loan) loan = loan_begin(visit->seizure, thread, error);
    EntryRequest request = visit->order->request;
    if (!loan || (request.socket = loan_post_descriptor(loan, shared_fd, error)) < 0)
        return false;
    const bool asked =
        ask_shim(visit, loan, (uint64_t)visit->attachment.enter, &request, sizeof request, error);
    loan_close_descriptor(loan, request.socket);
    *result = request.result;
    return asked && (*result != ENTRY_MADE || !(visit->order->groups & WATCH_SOCKET) ||
                     describe_channels(visit, loan, error));
}

static bool enter(Visit *visit, int shared_fd, GError **error)
{
    EntryResult result = ENTRY_TOO_SOON;
    for (int tries = 0; result == ENTRY_TOO_SOON && tries < ENTRY_TRIES; tries++) {
        if (tries > 0) {
            seizure_resume_others(visit->seizure, NULL);
            seizure_await(visit->seizure, NULL, g_get_monotonic_time() + ENTRY_PAUSE_US);
        }
        if (!try_to_enter(visit, shared_fd, &result, error))
            return false;
    }
    if (result == ENTRY_FORBIDDEN)
        return fail(error, "it has forbidden what the shim needs, such as reading the clock");
    if (result == ENTRY_TOO_SOON)
        return fail(error, "a thread that it has created has yet to run; try again");
    return result == ENTRY_MADE || fail(error, "it is out of memory or of descriptors");
}

static bool report_arrivals(Visit *visit, ArrivalFunction *arrived, void *context, GError **error)
{
    g_autofree Arrival *arrival = g_new(Arrival, 1);
    bool heard = true;
    for (guint i = 0; heard && i < visit->seizure->threads->len; i++) {
        const SeizedThread *thread = visit->seizure->threads->pdata[i];
        arrival_take(arrival, visit->remote, thread, stacks_take(visit->stacks, thread),
                     &visit->attachment, visit->order->groups, visit->handles);
        heard = arrived(arrival, context);
    }
    return (heard && arrived(NULL, context)) || fail(error, "heddle did not answer");
}

bool entry_make(const EntryOrder *order, int shared_fd, ArrivalFunction *arrived, void *context,
                GError **error)
{
    g_auto(Visit) visit = {.order = order};
    return visit_begin(&visit, order->pid, error) &&
           loading_load_shim(visit.seizure, visit.stacks, order->request.shim_path, error) &&
           enter(&visit, shared_fd, error) && report_arrivals(&visit, arrived, context, error) &&
           rebind_to_shim(visit.remote, &visit.attachment, order->groups, error);
}

bool entry_look(const EntryOrder *order, ArrivalFunction *arrived, void *context, GError **error)
{
    g_auto(Visit) visit = {.order = order};
    return visit_begin(&visit, order->pid, error) && seizure_stop(visit.seizure, error) &&
           report_arrivals(&visit, arrived, context, error);
}

static bool has_region(pid_t pid, uint64_t inode)
{
    g_autoptr(GArray) tids = procfs_threads(pid);
    return tids->len && procfs_maps_memfd(g_array_index(tids, pid_t, 0), inode);
}

static bool restore(const EntryOrder *order, pid_t pid, GError **error)
{
    g_auto(Visit) visit = {.order = order};
    if (!inspect_untraced(pid, error) || !visit_begin(&visit, pid, error) ||
        !safety_reach(visit.seizure, visit.stacks, SAFE_TO_REBIND, error))
        return false;
    /* Another heddle may have come meanwhile. */
    return !has_region(pid, order->inode) ||
           (loading_read_attachment(visit.remote, &visit.attachment, error) &&
            rebind_to_real(visit.remote, &visit.attachment, error));
}

static void restore_if_ours(const EntryOrder *order, pid_t pid)
{
    g_autoptr(GError) error = NULL;
    if (has_region(pid, order->inode) && !restore(order, pid, &error) &&
        has_region(pid, order->inode))
        say("the calls of pid %d still pass through the shim, which does no harm: %s", pid,
            error->message);
}

void entry_undo(const EntryOrder *order)
{
    /* First, so that no child it forks from now on needs it. */
    restore_if_ours(order, order->pid);
    g_autoptr(GArray) pids = procfs_processes();
    for (guint i = 0; i < pids->len; i++) {
        const pid_t pid = g_array_index(pids, pid_t, i);
        if (pid != order->pid && pid != order->collector_pid &&
            procfs_maps_memfd(pid, order->inode))
            restore_if_ours(order, pid);
    }
}
