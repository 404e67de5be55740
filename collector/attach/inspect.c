#include "collector/attach/inspect.h"

#include "collector/attach/loading.h"
#include "collector/breakpoints/keeper/protocol.h"
#include "collector/os/procfs.h"
#include "common/arrays.h"
#include "common/fail.h"
#include "signal_frame.h"

#include <errno.h>
#include <unistd.h>

/* A loader that is at work, or an earlier heddle that is detaching, is waited for. */
enum { RETRIES = 200, RETRY_US = 10000 };

/* Of any thread, since a tracer lets go of them one at a time; or 0. */
static pid_t find_tracer(pid_t pid)
{
    g_autoptr(GArray) tids = procfs_threads(pid);
    FOR_EACH(pid_t, tid, tids) {
        g_autofree char *status = procfs_read("%d/status", *tid);
        const pid_t tracer = (pid_t)procfs_field(status, "TracerPid");
        if (tracer > 0)
            return tracer;
    }
    return 0;
}

bool inspect_untraced(pid_t pid, GError **error)
{
    for (int tries = 0;; tries++) {
        const pid_t tracer = find_tracer(pid);
        if (tracer == 0)
            return true;
        g_autofree char *name = procfs_read("%d/comm", tracer);
        const bool may_be_leaving =
            !name || g_str_has_prefix(name, HELPER_NAME) || g_str_has_prefix(name, KEEPER_NAME);
        if (!may_be_leaving || tries == RETRIES)
            return fail(error, "%s (pid %d) is tracing it; end or detach that first",
                        name ? g_strchomp(name) : "another program", tracer);
        g_usleep(RETRY_US);
    }
}

static bool explain_denial(pid_t pid, const char *status, int cause, GError **error)
{
    g_autofree char *yama = procfs_read("sys/kernel/yama/ptrace_scope");
    const int scope = yama ? g_ascii_digit_value(*yama) : 0;
    g_autofree char *ids = g_strdup_printf("\nUid:\t%1$u\t%1$u\t%1$u\t", geteuid());
    if (cause != EACCES && cause != EPERM)
        return fail(error, "/proc/%d/mem cannot be opened: %s", pid, g_strerror(cause));
    if (scope == 3)
        return fail(error, "Yama forbids ptrace until the next boot (kernel.yama.ptrace_scope is "
                           "3); start the program with heddle record");
    if (geteuid() == 0)
        return fail(error, "root lacks CAP_SYS_PTRACE here, or a security module forbids it; in a "
                           "container, add that capability");
    if (!strstr(status, ids))
        return fail(error, "it belongs to another user; run heddle as root");
    if (scope > 0)
        return fail(error,
                    "Yama forbids it (kernel.yama.ptrace_scope is %d); run heddle as root, or set "
                    "that to 0 with sysctl",
                    scope);
    return fail(error, "it has changed its ids or made itself undumpable; run heddle as root");
}

static bool check_threads(pid_t pid, GError **error)
{
    g_autoptr(GArray) tids = procfs_threads(pid);
    for (guint i = 0; i < tids->len; i++) {
        const pid_t tid = g_array_index(tids, pid_t, i);
        g_autofree char *status = procfs_read("%d/task/%d/status", pid, tid);
        if (status && strstr(status, SHADOW_STACK_STATUS))
            return fail(error, "it has a shadow stack, which forbids making calls in it; give "
                               "--syscalls, or start it with heddle record");
    }
    return true;
}

static bool check_libraries(Remote *remote, Verdict *verdict, GError **error)
{
    Listing listing = remote_list_modules(remote);
    for (int tries = 0; listing == LISTING_CHANGING && tries < RETRIES; tries++) {
        g_usleep(RETRY_US);
        listing = remote_list_modules(remote);
    }
    *verdict = listing == LISTING_STATIC ? VERDICT_STATIC : VERDICT_FOREIGN;
    if (listing == LISTING_STATIC)
        return true;
    if (listing == LISTING_CHANGING)
        return fail(error, "it is in the middle of loading a library; try again");
    const RemoteModule *libc = remote_module(remote, LIBC_SONAME);
    /* That came with glibc 2.35. */
    if (!libc || !remote_symbol(remote, libc, "_dl_find_object"))
        return true;
    *verdict = VERDICT_ENTERS;
    Attachment attachment;
    return (!remote_module(remote, SHIM_SONAME) ||
            (loading_read_attachment(remote, &attachment, error) &&
             loading_check_unclaimed(remote, &attachment, error))) &&
           check_threads(remote->pid, error);
}

bool inspect_is_process(pid_t pid, GError **error)
{
    g_autofree char *status = procfs_read("%d/status", pid);
    if (!status)
        return fail(error, "there is no such process; see ps for its present pid");
    const pid_t leader = (pid_t)procfs_field(status, "Tgid");
    if (leader != pid)
        return fail(error, "that is a thread; give its process, %d", leader);
    if (pid == getpid())
        return fail(error, "that is this heddle itself");
    g_autoptr(GArray) tids = procfs_threads(pid);
    if (tids->len == 0)
        return fail(error, "it has exited, and is a zombie until its parent waits for it");
    return procfs_field(status, "Kthread") != 1 || fail(error, "it is a thread of the kernel");
}

bool inspect_process(pid_t pid, Verdict *verdict, GError **error)
{
    if (!inspect_is_process(pid, error) || !inspect_untraced(pid, error))
        return false;
    g_autofree char *status = procfs_read("%d/status", pid);
    g_autoptr(Remote) remote = remote_open(pid);
    return remote ? check_libraries(remote, verdict, error)
                  : explain_denial(pid, status, errno, error);
}
