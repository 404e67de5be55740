#include "collector/ptrace/seccomp.h"

#include "collector/os/procfs.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/ptrace.h>
#include <unistd.h>

/* The kernel gives the first user namespace this inode. */
#define FIRST_USER_NAMESPACE 0xEFFFFFFD

bool seccomp_may_read_filters(void)
{
    static enum { UNTRIED, ALLOWED, FORBIDDEN } answer;
    if (answer == UNTRIED) {
        g_autofree char *status = procfs_read("self/status");
        const uint64_t users = procfs_namespace(getpid(), "user");
        answer = procfs_field(status, "Seccomp") == SECCOMP_MODE_DISABLED &&
                         procfs_mask(status, "CapEff") >> CAP_SYS_ADMIN & 1 &&
                         (!users || users == FIRST_USER_NAMESPACE)
                     ? ALLOWED
                     : FORBIDDEN;
    }
    return answer == ALLOWED;
}

BpfFilter *seccomp_new_filter(unsigned length)
{
    BpfFilter *filter = g_malloc0(sizeof *filter + length * sizeof *filter->code);
    filter->length = length;
    return filter;
}

size_t seccomp_filter_bytes(const BpfFilter *filter)
{
    return sizeof *filter + filter->length * sizeof *filter->code;
}

GPtrArray *seccomp_read_filters(pid_t tid)
{
    g_autoptr(GPtrArray) filters = g_ptr_array_new_with_free_func(g_free);
    struct sock_filter code[BPF_MAXINSNS];
    for (long length;
         (length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, (long)filters->len, code)) > 0;) {
        BpfFilter *filter = seccomp_new_filter((unsigned)length);
        memcpy(filter->code, code, filter->length * sizeof *code);
        g_ptr_array_add(filters, filter);
    }
    if (errno == ENOENT)
        return g_steal_pointer(&filters);
    g_autofree char *status = procfs_read("%d/status", tid);
    return procfs_field(status, "Seccomp") <= SECCOMP_MODE_DISABLED ? g_steal_pointer(&filters)
                                                                    : NULL;
}

bool seccomp_filters_allow(const GPtrArray *filters, long number, const long *arguments)
{
    for (guint i = 0; i < filters->len; i++)
        if (!bpf_filter_allows(filters->pdata[i], number, arguments))
            return false;
    return true;
}

bool seccomp_allows(pid_t tid, long number, const uint64_t arguments[SYSCALL_ARGUMENTS])
{
    g_autoptr(GPtrArray) filters = seccomp_read_filters(tid);
    return filters ? seccomp_filters_allow(filters, number, (const long *)arguments)
                   : !procfs_has_own_seccomp_filter(tid);
}
