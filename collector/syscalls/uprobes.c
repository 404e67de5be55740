#include "collector/syscalls/uprobes.h"

#include "collector/golang/hooks.h"
#include "common/arrays.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* BPF_TRACE_UPROBE_MULTI and its part of bpf_attr, which headers before Linux 6.6 lack. */
enum { ATTACH_MANY_UPROBES = 48 };

typedef struct {
    uint32_t program, target, attach_type, link_flags;
    uint64_t path, offsets, counter_offsets, cookies;
    uint32_t count, flags, pid, padding;
} ManyUprobes;

/* The kernel takes a tenth of a second to remove a link, so all share one where they can. */
struct Uprobes {
    int shared_link; /* or -1 */
    GPtrArray *links;
};

static struct bpf_program *program_for_many(struct bpf_object *object)
{
    return bpf_object__find_program_by_name(object, "on_one_of_many_hooks");
}

void uprobes_prepare(struct bpf_object *object)
{
    bpf_program__set_expected_attach_type(program_for_many(object),
                                          (enum bpf_attach_type)ATTACH_MANY_UPROBES);
}

static uint64_t cookie_of(const Hook *hook)
{
    uint64_t cookie;
    G_STATIC_ASSERT(sizeof cookie == sizeof hook->tag);
    memcpy(&cookie, &hook->tag, sizeof cookie);
    return cookie;
}

static int link_many(ManyUprobes request, pid_t pid)
{
    request.pid = (uint32_t)pid;
    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof request);
}

static int link_together(struct bpf_object *object, pid_t pid, const char *path,
                         const GArray *hooks)
{
    g_autofree uint64_t *offsets = g_new(uint64_t, hooks->len);
    g_autofree uint64_t *cookies = g_new(uint64_t, hooks->len);
    FOR_EACH(const Hook, hook, hooks) {
        offsets[hook->tag.index] = hook->offset;
        cookies[hook->tag.index] = cookie_of(hook);
    }
    const ManyUprobes request = {(uint32_t)bpf_program__fd(program_for_many(object)),
                                 .attach_type = ATTACH_MANY_UPROBES,
                                 .path = (uintptr_t)path,
                                 .offsets = (uintptr_t)offsets,
                                 .cookies = (uintptr_t)cookies,
                                 .count = hooks->len};
    /* Early versions reported only the thread with that number. The release that mended this also
     * began to call a negative pid invalid. */
    return link_many(request, -1) < 0 && errno == EINVAL ? link_many(request, pid) : -1;
}

static void destroy_link(void *link)
{
    bpf_link__destroy(link);
}

Uprobes *uprobes_new(struct bpf_object *object, pid_t pid, int fd, const GArray *hooks)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    Uprobes *uprobes = g_new(Uprobes, 1);
    *uprobes = (Uprobes){link_together(object, pid, path, hooks),
                         g_ptr_array_new_with_free_func(destroy_link)};
    for (guint i = 0; uprobes->shared_link < 0 && i < hooks->len; i++) {
        const Hook *hook = &g_array_index(hooks, Hook, i);
        const struct bpf_uprobe_opts options = {sizeof options, .bpf_cookie = cookie_of(hook)};
        struct bpf_link *link = bpf_program__attach_uprobe_opts(
            bpf_object__find_program_by_name(object, "on_hook"), pid, path, hook->offset, &options);
        if (!link) {
            const int cause = errno;
            uprobes_free(uprobes);
            errno = cause;
            return NULL;
        }
        g_ptr_array_add(uprobes->links, link);
    }
    return uprobes;
}

void uprobes_free(Uprobes *uprobes)
{
    if (uprobes->shared_link >= 0)
        close(uprobes->shared_link);
    g_ptr_array_unref(uprobes->links);
    g_free(uprobes);
}
