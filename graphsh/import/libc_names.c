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

static bool is_listed(const char *word)
{
    g_autofree char *spaced = g_strconcat(" ", word, " ", NULL);
    return !strchr(word, ' ') && strstr(boundaries, spaced);
}

bool libc_is_boundary(const char *name)
{
    return g_str_has_prefix(name, "::") && is_listed(name + 2);
}

/* Only names reserved for libc are rewritten: a program may have its own new_socket. */
static char *public_name(const char *name)
{
    static const char *const prefixes[] = {"GI_", "libc_", "new_"};
    static const char *const suffixes[] = {"_chk", "_nocancel", "_alias", "_2_1", "_2", "64"};
    if (!g_str_has_prefix(name, "__") && !g_str_has_suffix(name, "64"))
        return NULL;
    name += strspn(name, "_");
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(name, prefixes[i]))
            name += strlen(prefixes[i]);
        name += strspn(name, "_");
    }
    Span rest = span_of(name);
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
        span_drop_suffix(&rest, suffixes[i]);
    g_autofree char *bare = span_copy(rest);
    return is_listed(bare) ? g_strconcat("::", bare, NULL) : NULL;
}

char *libc_public_name(const char *symbol)
{
    g_autofree char *name = function_name(symbol);
    char *boundary = g_str_has_prefix(name, "::") ? public_name(name + strlen("::")) : NULL;
    return boundary ? boundary : g_steal_pointer(&name);
}
