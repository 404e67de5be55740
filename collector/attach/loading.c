#include "collector/attach/loading.h"

#include "collector/attach/remote_call.h"
#include "collector/attach/safety.h"
#include "common/fail.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <unistd.h>

#define DLERROR_VARIABLE "__libc_dlerror_result"

/* The thread's own variables that dlopen changes. */
typedef struct {
    uint64_t errno_at, dlerror_at;
} Locals;

typedef struct {
    const Remote *remote;
    RemoteModule libc;
    Caller *caller;
    Locals locals;
} ShimLoad;

/* libc's GOT entry for the variable holds its offset from the thread pointer. */
static bool find_locals(ShimLoad *loading, uint64_t thread_pointer)
{
    const Remote *remote = loading->remote;
    const RemoteModule *libc = &loading->libc;
    g_autoptr(GArray) relocations = remote_relocations(remote, libc);
    for (guint i = 0; i < relocations->len; i++) {
        const Elf64_Rela *relocation = &g_array_index(relocations, Elf64_Rela, i);
        char name[sizeof DLERROR_VARIABLE + 1];
        if (ELF64_R_TYPE(relocation->r_info) != RELOCATION_TLS_OFFSET ||
            !g_str_equal(remote_symbol_name(remote, libc, ELF64_R_SYM(relocation->r_info), name,
                                            sizeof name),
                         DLERROR_VARIABLE))
            continue;
        Locals *locals = &loading->locals;
        locals->dlerror_at =
            thread_pointer + remote_word(remote, libc->bias + relocation->r_offset);
        locals->errno_at = locals->dlerror_at - remote_symbol(remote, libc, DLERROR_VARIABLE) +
                           remote_symbol(remote, libc, "errno");
        return true;
    }
    return false;
}

static bool call_libc(ShimLoad *loading, const char *name, uint64_t first, uint64_t second,
                      GError **error)
{
    return remote_call(loading->caller, remote_symbol(loading->remote, &loading->libc, name), first,
                       second, error);
}

static bool open_library(ShimLoad *loading, const char *path, GError **error)
{
    const Remote *remote = loading->remote;
    const uint64_t name = caller_scratch(loading->caller);
    remote_write(remote, name, path, strlen(path) + 1);
    if (!call_libc(loading, "dlopen", name, RTLD_NOW | RTLD_LOCAL, error))
        return false;
    const uint64_t failure = remote_word(remote, loading->locals.dlerror_at);
    if (!failure)
        return true;
    /* The first dlerror puts the message in the failure's second word; the next frees both. */
    char message[512];
    call_libc(loading, "dlerror", 0, 0, NULL);
    remote_text(remote, remote_word(remote, failure + sizeof(char *)), message, sizeof message);
    call_libc(loading, "dlerror", 0, 0, NULL);
    return fail(error, "%s", message);
}

/* In another root the same path may be missing, or another version. */
static bool sees_same_file(const Remote *remote, const char *path)
{
    g_autofree char *inner = g_strdup_printf("/proc/%d/root%s", remote->tid, path);
    g_autoptr(GMappedFile) ours = g_mapped_file_new(path, false, NULL);
    g_autoptr(GMappedFile) theirs =
        g_file_test(inner, G_FILE_TEST_IS_REGULAR) ? g_mapped_file_new(inner, false, NULL) : NULL;
    return ours && theirs && g_mapped_file_get_length(ours) == g_mapped_file_get_length(theirs) &&
           memcmp(g_mapped_file_get_contents(ours), g_mapped_file_get_contents(theirs),
                  g_mapped_file_get_length(ours)) == 0;
}

static bool open_shim(ShimLoad *loading, const char *path, GError **error)
{
    if (sees_same_file(loading->remote, path) && open_library(loading, path, NULL))
        return true;
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail(error, "cannot read %s: %s", path, g_strerror(errno));
    const int number = caller_give_descriptor(loading->caller, fd, error);
    close(fd);
    if (number < 0)
        return false;
    /* The loader keeps the name, so it must not be one that the program may come to use. It is
     * handed the descriptor, as the process may have no /proc. */
    g_autofree char *name = g_strdup_printf("/proc/thread-self/fd/././%d", number);
    caller_offer_descriptor(loading->caller, number, name);
    const bool opened = open_library(loading, name, error);
    caller_withdraw_offer(loading->caller);
    if (!opened)
        g_prefix_error(error, "it cannot load the shim: ");
    return opened;
}

bool loading_load_shim(Seized *seized, Walker *walker, const char *shim_path, GError **error)
{
    Remote *remote = seized->remote;
    if (remote_module(remote, SHIM_SONAME))
        return true;
    SeizedThread *thread = safety_reach(seized, walker, SAFE_TO_LOAD, error);
    if (!thread)
        return false;
    const RemoteModule *libc = remote_module(remote, LIBC_SONAME);
    ShimLoad loading = {.remote = remote, .libc = libc ? *libc : (RemoteModule){0}};
    if (!find_locals(&loading, machine_thread_pointer(&thread->registers)))
        return fail(error, "its libc is not laid out as glibc is; start it with heddle record");
    g_autoptr(Caller) caller = loading.caller = caller_begin(seized, thread, error);
    if (!caller)
        return false;
    const Locals *locals = &loading.locals;
    if (!caller_preserve(caller, locals->errno_at, sizeof(int)) ||
        !caller_preserve(caller, locals->dlerror_at, sizeof(uint64_t)))
        return fail(error, "its errno and dlerror cannot be saved");
    remote_write(remote, locals->dlerror_at, &(uint64_t){0}, sizeof(uint64_t));
    /* Any other thread may hold one of malloc's locks. */
    seized_resume_others(seized, thread);
    return open_shim(&loading, shim_path, error);
}

bool loading_read_attachment(const Remote *remote, Attachment *attachment, GError **error)
{
    const RemoteModule *shim = remote_module(remote, SHIM_SONAME);
    if (!shim ||
        !remote_read(remote, remote_symbol(remote, shim, ATTACHMENT_SYMBOL), attachment,
                     sizeof *attachment) ||
        attachment->version != LAYOUT_VERSION || attachment->rows != ROW_COUNT)
        return fail(error, "it has another version of " SHIM_SONAME "; use that version's heddle, "
                           "or restart it");
    return true;
}

bool loading_check_unclaimed(const Remote *remote, const Attachment *attachment, GError **error)
{
    const uint64_t region = remote_word(remote, (uint64_t)attachment->region);
    const uint64_t server = region ? remote_word(remote, region + offsetof(Region, collector)) : 0;
    return !(server & FUTEX_TID_MASK) ||
           fail(error, "it is being recorded already; end that heddle first");
}
