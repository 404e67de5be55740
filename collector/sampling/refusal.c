#include "collector/sampling/refusal.h"

#include "collector/os/own_filter.h"
#include "collector/os/procfs.h"
#include "common/fail.h"

#include <errno.h>
#include <sys/syscall.h>

static int64_t read_setting(const char *name, int64_t otherwise)
{
    g_autofree char *text = procfs_read("sys/kernel/%s", name);
    return text ? g_ascii_strtoll(text, NULL, 10) : otherwise;
}

static bool blame_filter(GError **error)
{
    return fail(error, "cannot sample: a seccomp filter forbids perf_event_open; allow that call "
                       "(Docker: --cap-add PERFMON; systemd: SystemCallFilter=perf_event_open)");
}

bool refusal_foresee(uint32_t hz, GError **error)
{
    if (own_filter_kills(SYS_perf_event_open))
        return blame_filter(error);
    const int64_t most = read_setting("perf_event_max_sample_rate", hz);
    return hz <= most || fail(error,
                              "cannot sample at %u Hz: the kernel allows %ld; ask for less, or run "
                              "`sysctl kernel.perf_event_max_sample_rate=%u` as root",
                              hz, most, hz);
}

bool refusal_of_counter(int cause, pid_t pid, GError **error)
{
    const bool denied = cause == EACCES || cause == EPERM;
    const int64_t paranoia = read_setting("perf_event_paranoid", 0);
    if (cause == EMFILE)
        return fail(error, "cannot sample: that takes a descriptor for each thread and CPU; raise "
                           "the hard limit on open files (ulimit -Hn)");
    if (pid && cause == ESRCH)
        return fail(error, "cannot sample: there is no such process");
    if (pid && denied)
        return fail(error, "cannot sample: the process is another user's, or has changed its "
                           "privileges; that needs root or CAP_PERFMON");
    if (cause == EACCES && paranoia > 2)
        return fail(error,
                    "cannot sample: kernel.perf_event_paranoid is %ld; run "
                    "`sysctl kernel.perf_event_paranoid=2` as root",
                    paranoia);
    if ((denied || cause == ENOSYS) && own_filter_exists())
        return blame_filter(error);
    if (denied)
        return fail(error, "cannot sample: a security policy, such as SELinux's, forbids "
                           "perf_event_open; allow it there");
    if (cause == ENOSYS || cause == ENODEV || cause == ENOENT)
        return fail(error, "cannot sample: that needs a kernel with CONFIG_PERF_EVENTS");
    return fail(error, "cannot sample: perf_event_open: %s", g_strerror(cause));
}

bool refusal_of_memory(int cause, size_t bytes, GError **error)
{
    if (cause != EPERM)
        return fail(error, "cannot sample: no memory for the samples: %s", g_strerror(cause));
    return fail(error,
                "cannot sample: that needs %zu KiB of locked memory; raise `ulimit -l` or "
                "kernel.perf_event_mlock_kb, or end this user's other profilers",
                bytes >> 10);
}
