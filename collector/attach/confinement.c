#include "collector/attach/confinement.h"

#include "collector/os/procfs.h"
#include "collector/ptrace/seccomp.h"
#include "common/arrays.h"
#include "common/fail.h"
#include "preload/needed_calls.h"

#include <linux/seccomp.h>
#include <unistd.h>

/* The shim's list is in the program's memory, and may lead in a circle. */
enum { MAX_KNOWN_FILTERS = 8192 };

/* As in a container that both were started in. Such filters already let Heddle do its work. */
static bool shares_our_filters(pid_t tid, const char *status)
{
    g_autofree char *own = procfs_read("self/status");
    const int64_t count = procfs_field(status, "Seccomp_filters");
    return count > 0 && count == procfs_field(own, "Seccomp_filters") &&
           procfs_namespace(tid, "mnt") == procfs_namespace(getpid(), "mnt");
}

static guint count_equal(const GPtrArray *filters, const BpfFilter *wanted)
{
    guint count = 0;
    for (guint i = 0; i < filters->len; i++) {
        const BpfFilter *filter = filters->pdata[i];
        count += filter->length == wanted->length &&
                 memcmp(filter->code, wanted->code, filter->length * sizeof *filter->code) == 0;
    }
    return count;
}

/* Adds those that `known` lacks. One that a thread has twice is added twice, as the collector
 * compares the shim's count with the kernel's. False if some cannot be read. */
static bool add_filters(GPtrArray *known, const Seized *seized)
{
    for (guint i = 0; i < seized->threads->len; i++) {
        const SeizedThread *thread = seized->threads->pdata[i];
        g_autoptr(GPtrArray) filters =
            thread->gone ? g_ptr_array_new() : seccomp_read_filters(thread->tid);
        if (!filters)
            return false;
        for (guint j = 0; j < filters->len; j++) {
            const BpfFilter *filter = filters->pdata[j];
            if (count_equal(known, filter) < count_equal(filters, filter))
                g_ptr_array_add(known, g_memdup2(filter, seccomp_filter_bytes(filter)));
        }
    }
    return true;
}

static bool fail_to_read(GError **error)
{
    return fail(error, "its seccomp filters can be read only by root, from outside any container");
}

static bool allow_needed_calls(const GPtrArray *filters, GError **error)
{
    for (const NeededCall *call = needed_calls; call->name; call++)
        if (call->needs & (NEEDED_TO_RECORD | NEEDED_TO_ATTACH) &&
            !seccomp_filters_allow(filters, call->number, call->arguments))
            return fail(error, "its seccomp filter forbids a call of %s that the shim needs",
                        call->name);
    return true;
}

/* Tells what it can without stopping the process. */
static bool find_filters(pid_t pid, bool *must_read, GError **error)
{
    g_autoptr(GArray) tids = procfs_threads(pid);
    FOR_EACH(pid_t, tid, tids) {
        g_autofree char *status = procfs_read("%d/task/%d/status", pid, *tid);
        const int64_t mode = procfs_field(status, "Seccomp");
        if (mode == SECCOMP_MODE_STRICT)
            return fail(error, "it is in seccomp's strict mode");
        *must_read |= mode > SECCOMP_MODE_DISABLED && !shares_our_filters(*tid, status);
    }
    return !*must_read || seccomp_may_read_filters() || fail_to_read(error);
}

bool confinement_admits_shim(pid_t pid, GError **error)
{
    bool must_read = false;
    if (!find_filters(pid, &must_read, error))
        return false;
    if (!must_read)
        return true;
    g_autoptr(Remote) remote = remote_open(pid);
    if (!remote)
        return fail(error, "it has exited");
    g_autoptr(Seized) seized = seized_new(remote);
    g_autoptr(GPtrArray) filters = g_ptr_array_new_with_free_func(g_free);
    return seized_stop(seized, error) && (add_filters(filters, seized) || fail_to_read(error)) &&
           allow_needed_calls(filters, error);
}

static GPtrArray *read_known_filters(const Remote *remote, const Attachment *attachment)
{
    GPtrArray *filters = g_ptr_array_new_with_free_func(g_free);
    BpfFilter head;
    for (uint64_t at = remote_word(remote, (uint64_t)attachment->filters);
         at && filters->len < MAX_KNOWN_FILTERS && remote_read(remote, at, &head, sizeof head) &&
         head.length <= BPF_MAXINSNS;
         at = (uint64_t)head.next) {
        BpfFilter *filter = seccomp_new_filter(head.length);
        remote_read(remote, at + offsetof(BpfFilter, code), filter->code,
                    filter->length * sizeof *filter->code);
        g_ptr_array_add(filters, filter);
    }
    return filters;
}

unsigned confinement_known_filters(const Remote *remote, const Attachment *attachment)
{
    g_autoptr(GPtrArray) filters = read_known_filters(remote, attachment);
    return filters->len;
}

/* The list's head is written last, so it is whole even if this process is killed. */
static bool prepend_filter(const Remote *remote, const Attachment *attachment, BpfFilter *filter,
                           uint64_t place)
{
    const uint64_t head_at = (uint64_t)attachment->filters;
    filter->next = (BpfFilter *)remote_word(remote, head_at);
    return remote_write(remote, place, filter, seccomp_filter_bytes(filter)) &&
           remote_write(remote, head_at, &place, sizeof place);
}

bool confinement_tell_shim(Seized *seized, Caller *caller, const Attachment *attachment,
                           GError **error)
{
    /* It may have added a filter since it was judged. */
    bool must_read = false;
    if (!find_filters(seized->remote->pid, &must_read, error))
        return false;
    if (!must_read)
        return true;
    g_autoptr(GPtrArray) filters = read_known_filters(seized->remote, attachment);
    const guint known = filters->len;
    if (!add_filters(filters, seized))
        return fail_to_read(error);
    size_t bytes = 0;
    for (guint i = known; i < filters->len; i++)
        bytes += seccomp_filter_bytes(filters->pdata[i]);
    uint64_t place = 0;
    if (!allow_needed_calls(filters, error) ||
        (bytes && !(place = caller_map(caller, bytes, error))))
        return false;
    for (guint i = known; i < filters->len; place += seccomp_filter_bytes(filters->pdata[i++]))
        if (!prepend_filter(seized->remote, attachment, filters->pdata[i], place))
            return fail(error, "it has exited");
    return true;
}
