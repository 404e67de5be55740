#include "graphsh/import/native_names.h"

#include "graphsh/import/scan.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

/* A short symbol can stand for an immense name. Past this it is left mangled. */
enum { MAX_DEMANGLED_BYTES = 1 << 20 };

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

/* Go and Java have dots in their names too, so only what compilers append counts. */
static bool is_clone_suffix(const char *text)
{
    static const char *const kinds[] = {".cold", ".localalias", ".isra",    ".part",
                                        ".llvm", ".constprop",  ".lto_priv"};
    const size_t unnumbered = 2;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        const char *next = text;
        if (!take_text(&next, kinds[i]))
            continue;
        if ((next[0] == '.' && g_ascii_isdigit(next[1])) ||
            (i < unnumbered && (next[0] == '\0' || next[0] == '.')))
            return true;
    }
    return false;
}

static void drop_clone_suffixes(char *name)
{
    cut_at(name, " [clone ");
    for (char *at = name; *at && (at = strpbrk(at + 1, ".@"));) {
        bool is_version = at[0] == '@' && (at[1] == '@' || g_ascii_isupper(at[1]));
        if (is_version || is_clone_suffix(at))
            *at = '\0';
    }
}

/* "work (server.py:12)" has no parameters. */
static bool drop_parameters(char *name)
{
    Span bare = span_of(name);
    while (span_drop_suffix(&bare, " const") || span_drop_suffix(&bare, " volatile") ||
           span_drop_suffix(&bare, " &") || span_drop_suffix(&bare, " &&"))
        continue;
    name[bare.length] = '\0';
    const char *open = span_last_group(bare);
    if (!open || open == name || open[-1] == ' ' || g_str_has_suffix(name, "operator()"))
        return false;
    name[open - name] = '\0';
    return true;
}

static bool begins_operator(const char *name, const char *at)
{
    size_t length = strlen("operator");
    return *at == 'o' && strncmp(at, "operator", length) == 0 && !g_ascii_isalnum(at[length]) &&
           at[length] != '_' && (at == name || at[-1] == ':' || at[-1] == ' ');
}

/* The last `mark` outside all brackets, or NULL. An operator's own signs are not brackets. */
static const char *find_outermost(const char *name, const char *mark)
{
    if (!strchr(name, *mark))
        return NULL;
    const char *found = NULL;
    int depth = 0;
    for (const char *at = name; *at && !(depth == 0 && begins_operator(name, at)); at++) {
        if (strchr("<([{", *at))
            depth++;
        else if (strchr(">)]}", *at))
            depth--;
        else if (depth == 0 && *at == *mark && strncmp(at, mark, strlen(mark)) == 0)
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

typedef struct {
    GString *name;
    jmp_buf too_long;
} Demangling;

static void collect(const char *text, size_t length, void *context)
{
    Demangling *demangling = context;
    if (g_string_append_len(demangling->name, text, (gssize)length)->len > MAX_DEMANGLED_BYTES)
        longjmp(demangling->too_long, 1);
}

static bool demangle_into(const char *symbol, GString *name)
{
    Demangling demangling = {.name = name};
    if (setjmp(demangling.too_long))
        return false;
    if (rust_demangle_callback(symbol, 0, collect, &demangling))
        return true;
    g_string_truncate(name, 0);
    return cplus_demangle_v3_callback(symbol, 0, collect, &demangling);
}

static char *demangle(const char *symbol)
{
    if (!g_str_has_prefix(symbol, "_Z") && !g_str_has_prefix(symbol, "_R"))
        return g_strdup(symbol);
    g_autoptr(GString) name = g_string_new(NULL);
    return g_utf8_make_valid(demangle_into(symbol, name) ? name->str : symbol, -1);
}

static bool has_scope(const char *name)
{
    const char *dot = find_outermost(name, ".");
    return find_outermost(name, "::") || (dot && dot > name && dot[1] && !g_ascii_isdigit(dot[1]));
}

char *scoped_name(const char *name)
{
    return g_strconcat(has_scope(name) ? "" : "::", name, NULL);
}

char *native_function_name(const char *symbol)
{
    g_autofree char *bare = g_strdup(symbol);
    drop_clone_suffixes(bare);
    g_autofree char *copy = demangle(bare);
    const char *name = drop_parameters(copy) ? skip_return_type(copy) : copy;
    g_autofree char *boundary = public_name(name);
    return scoped_name(boundary ? boundary : name);
}

char *native_module_name(const char *path)
{
    Span file = span_of(basename(path));
    span_drop_suffix(&file, " (deleted)");
    if (*file.start == '[' && span_drop_suffix(&file, "]"))
        file = span_between(file.start + 1, span_end(file));
    if (span_is(file, "unknown"))
        return g_strdup("");
    if (g_str_has_prefix(file.start, "kernel.kallsyms") || g_str_has_prefix(file.start, "vmlinux"))
        return g_strdup(KERNEL_MODULE);
    char *name = span_copy(file);
    cut_at(name, ".so.");
    /* Before 2.34, glibc's files were libc-2.31.so and so on. */
    if (drop_suffix(name, ".so") &&
        (g_str_has_prefix(name, "libc-2.") || g_str_has_prefix(name, "libpthread-2.")))
        cut_at(name, "-");
    return name;
}
