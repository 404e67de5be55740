#include "graphsh/import/native_names.h"

#include <glib.h>
#include <string.h>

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

bool native_is_boundary(const char *name)
{
    return g_str_has_prefix(name, "::") && is_listed(name + 2);
}

static bool drop_suffix(char *name, const char *suffix)
{
    if (!g_str_has_suffix(name, suffix))
        return false;
    name[strlen(name) - strlen(suffix)] = '\0';
    return true;
}

static void cut_at(char *name, const char *mark)
{
    char *found = strstr(name, mark);
    if (found && found != name)
        *found = '\0';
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
    g_autofree char *bare = g_strdup(name);
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
        drop_suffix(bare, suffixes[i]);
    return is_listed(bare) ? g_steal_pointer(&bare) : NULL;
}

static void drop_clone_suffixes(char *name)
{
    static const char *const marks[] = {"@",           " [clone ",   ".cold",
                                        ".isra.",      ".part.",     ".llvm.",
                                        ".constprop.", ".lto_priv.", ".localalias"};
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
        cut_at(name, marks[i]);
}

static bool drop_parameters(char *name)
{
    while (drop_suffix(name, " const") || drop_suffix(name, " volatile") ||
           drop_suffix(name, " &") || drop_suffix(name, " &&"))
        continue;
    if (!g_str_has_suffix(name, ")") || g_str_has_suffix(name, "operator()"))
        return false;
    int depth = 0;
    for (char *at = name + strlen(name) - 1; at > name; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth == 0) {
            *at = '\0';
            return true;
        }
    }
    return false;
}

static bool begins_operator(const char *name, const char *at)
{
    size_t length = strlen("operator");
    return strncmp(at, "operator", length) == 0 && !g_ascii_isalnum(at[length]) &&
           at[length] != '_' && (at == name || at[-1] == ':' || at[-1] == ' ');
}

/* The last `mark` outside all brackets, or NULL. An operator's own signs are not brackets. */
static const char *find_outermost(const char *name, const char *mark)
{
    const char *found = NULL;
    int depth = 0;
    for (const char *at = name; *at && !(depth == 0 && begins_operator(name, at)); at++) {
        if (strchr("<([{", *at))
            depth++;
        else if (strchr(">)]}", *at))
            depth--;
        else if (depth == 0 && strncmp(at, mark, strlen(mark)) == 0)
            found = at;
    }
    return found;
}

/* Only a function template is demangled with its return type. */
static const char *skip_return_type(const char *name)
{
    const char *space = find_outermost(name, " ");
    if (!space || !g_str_has_suffix(name, ">") || g_str_has_prefix(space, " const::"))
        return name;
    return space + 1;
}

char *native_function_name(const char *symbol)
{
    g_autofree char *copy = g_strdup(symbol);
    drop_clone_suffixes(copy);
    const char *name = drop_parameters(copy) ? skip_return_type(copy) : copy;
    if (find_outermost(name, "::"))
        return g_strdup(name);
    g_autofree char *boundary = public_name(name);
    return g_strconcat("::", boundary ? boundary : name, NULL);
}

char *native_module_name(const char *path)
{
    char *name = g_path_get_basename(path);
    cut_at(name, ".so.");
    drop_suffix(name, ".so");
    return name;
}
