#include "graphsh/import/libc_names.h"

#include "common/function_name.h"
#include "graphsh/import/scan.h"

/* The public names of the calls that glibc also knows by internal ones. */
static const char boundaries[] =
    " pthread_create pthread_join pthread_tryjoin_np pthread_timedjoin_np pthread_clockjoin_np"
    " pthread_detach pthread_exit pthread_setname_np pthread_once"
    " pthread_mutex_init pthread_mutex_destroy pthread_mutex_lock pthread_mutex_trylock"
    " pthread_mutex_timedlock pthread_mutex_clocklock pthread_mutex_unlock"
    " pthread_rwlock_init pthread_rwlock_destroy pthread_rwlock_rdlock pthread_rwlock_wrlock"
    " pthread_rwlock_tryrdlock pthread_rwlock_trywrlock pthread_rwlock_timedrdlock"
    " pthread_rwlock_timedwrlock pthread_rwlock_clockrdlock pthread_rwlock_clockwrlock"
    " pthread_rwlock_unlock pthread_spin_lock pthread_spin_trylock pthread_spin_unlock"
    " pthread_cond_init pthread_cond_destroy pthread_cond_wait pthread_cond_timedwait"
    " pthread_cond_clockwait pthread_cond_signal pthread_cond_broadcast pthread_barrier_wait"
    " sem_init sem_destroy sem_wait sem_trywait sem_timedwait sem_clockwait sem_post"
    " mtx_lock mtx_trylock mtx_timedlock mtx_unlock cnd_wait cnd_timedwait cnd_signal"
    " cnd_broadcast thrd_create thrd_join thrd_detach thrd_exit"
    " fork vfork execve execv execvp execvpe execl execlp execle posix_spawn posix_spawnp system"
    " wait waitpid waitid wait3 wait4"
    " socket socketpair bind listen accept accept4 connect shutdown close dup dup2 dup3 pipe pipe2"
    " send sendto sendmsg sendmmsg sendfile recv recvfrom recvmsg recvmmsg"
    " read readv pread preadv write writev pwrite pwritev open openat fsync fdatasync"
    " poll ppoll select pselect epoll_wait epoll_pwait epoll_ctl"
    " malloc calloc realloc free memalign posix_memalign ";

/* What calls __syscall_cancel or its like, by the names that bare_name() gives. In a stripped libc
 * the waits on a futex have no name, so their public callers are here too. */
static const char cancellation_points[] =
    " accept accept4 connect close creat open openat open_by_handle_at fcntl fallocate"
    " send sendto sendmsg sendmmsg recv recvfrom recvmsg recvmmsg"
    " read readv pread preadv preadv2 preadv64v2 write writev pwrite pwritev pwritev2 pwritev64v2"
    " splice tee vmsplice copy_file_range fsync fdatasync msync sync_file_range tcdrain getrandom"
    " poll ppoll select pselect pselect32 pselect64_syscall epoll_wait epoll_pwait epoll_pwait2"
    " wait4 waitid pause nanosleep clock_nanosleep sigsuspend sigtimedwait"
    " msgrcv msgsnd mq_timedreceive mq_timedsend futex_abstimed_wait_common"
    " pthread_cond_wait pthread_cond_timedwait pthread_cond_clockwait"
    " pthread_join pthread_timedjoin_np pthread_clockjoin_np sem_wait sem_timedwait sem_clockwait ";

static const char cancellation_bridges[] =
    " syscall_cancel internal_syscall_cancel syscall_cancel_arch syscall_cancel_arch_start"
    " syscall_cancel_arch_end ";

static bool is_listed(const char *list, const char *word)
{
    g_autofree char *spaced = g_strconcat(" ", word, " ", NULL);
    return !strchr(word, ' ') && strstr(list, spaced);
}

bool libc_is_boundary(const char *name)
{
    return g_str_has_prefix(name, "::") && is_listed(boundaries, name + 2);
}

/* "recv" for "::__libc_recv"; NULL for a name with a scope. Only names reserved for libc are
 * rewritten: a program may have its own new_socket. */
static char *bare_name(const char *name)
{
    static const char *const prefixes[] = {"GI_", "libc_", "new_"};
    static const char *const suffixes[] = {"_chk", "_nocancel", "_alias", "_2_1", "_2", "64"};
    if (!take_text(&name, "::"))
        return NULL;
    if (!g_str_has_prefix(name, "__") && !g_str_has_suffix(name, "64"))
        return g_strdup(name);
    name += strspn(name, "_");
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        take_text(&name, prefixes[i]);
        name += strspn(name, "_");
    }
    Span rest = span_of(name);
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
        span_drop_suffix(&rest, suffixes[i]);
    return span_copy(rest);
}

char *libc_public_name(const char *symbol)
{
    g_autofree char *name = function_name(symbol);
    g_autofree char *bare = bare_name(name);
    return bare && is_listed(boundaries, bare) ? g_strconcat("::", bare, NULL)
                                               : g_steal_pointer(&name);
}

CancellationRole libc_cancellation_role(const char *name)
{
    g_autofree char *bare = bare_name(name);
    if (bare && is_listed(cancellation_points, bare))
        return CANCELLATION_POINT;
    return bare && is_listed(cancellation_bridges, bare) ? CANCELLATION_BRIDGE : CANCELLATION_NONE;
}
