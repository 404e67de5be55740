#include "collector/syscalls/kernel_watch.h"

#include "collector/bpf/loader.h"
#include "common/arrays.h"
#include "common/fail.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* The linker makes these of kernel/watch.bpf.c. */
extern const char _binary_watch_bpf_start[], _binary_watch_bpf_end[];

struct KernelWatch {
    struct bpf_object *object;
    GPtrArray *links;
    struct ring_buffer *doorbell;
    RecordRing *ring;
    int processes, threads, descriptors; /* the object's maps */
};

static bool explain_refusal(int cause, GError **error)
{
    if (cause == EPERM && geteuid() != 0)
        return fail(error, "that needs root");
    if (cause == EPERM || cause == ENOSYS)
        return fail(error, "that needs BPF, which is forbidden here; run heddle outside the "
                           "container, or give it CAP_BPF and CAP_PERFMON");
    if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
        return fail(error, "that needs a kernel with CONFIG_DEBUG_INFO_BTF, and /sys mounted");
    return fail(error,
                "the kernel refuses Heddle's BPF program (%s), which needs Linux 5.19 or later; "
                "HEDDLE_BPF_LOG=1 shows why",
                g_strerror(cause));
}

static int ignore_ring(G_GNUC_UNUSED void *context, G_GNUC_UNUSED void *data,
                       G_GNUC_UNUSED size_t size)
{
    return 0;
}

static int map_named(const KernelWatch *watch, const char *name)
{
    return bpf_object__find_map_fd_by_name(watch->object, name);
}

/* The ring has users' bytes, so neither a child nor a core dump gets it. */
static bool map_ring(KernelWatch *watch)
{
    void *ring = mmap(NULL, sizeof *watch->ring, PROT_READ | PROT_WRITE, MAP_SHARED,
                      map_named(watch, "ring"), 0);
    if (ring == MAP_FAILED)
        return false;
    watch->ring = ring;
    watch->doorbell = ring_buffer__new(map_named(watch, "doorbell"), ignore_ring, NULL, NULL);
    return watch->doorbell && madvise(ring, sizeof *watch->ring, MADV_DONTDUMP) == 0 &&
           madvise(ring, sizeof *watch->ring, MADV_DONTFORK) == 0;
}

static bool attach_programs(KernelWatch *watch)
{
    struct bpf_program *program;
    bpf_object__for_each_program(program, watch->object)
    {
        if (!g_str_has_prefix(bpf_program__section_name(program), "raw_tp/"))
            continue;
        struct bpf_link *link = bpf_program__attach(program);
        /* Before Linux 6.3 there is no tracepoint for that, and arrivals are not timed. */
        if (link)
            g_ptr_array_add(watch->links, link);
        else if (!g_str_equal(bpf_program__name(program), "on_data"))
            return false;
    }
    return true;
}

static void destroy_link(void *link)
{
    bpf_link__destroy(link);
}

KernelWatch *kernel_watch_new(const WatchSettings *settings, GError **error)
{
    g_autoptr(KernelWatch) watch = g_new0(KernelWatch, 1);
    watch->links = g_ptr_array_new_with_free_func(destroy_link);
    watch->object = bpf_loader_open(_binary_watch_bpf_start, _binary_watch_bpf_end);
    if (watch->object)
        uprobes_prepare(watch->object);
    if (!watch->object ||
        bpf_map__set_initial_value(bpf_object__find_map_by_name(watch->object, ".rodata.settings"),
                                   settings, sizeof *settings) != 0 ||
        !bpf_loader_load(watch->object) || !map_ring(watch) || !attach_programs(watch)) {
        explain_refusal(errno, error);
        return NULL;
    }
    watch->processes = map_named(watch, "processes");
    watch->threads = map_named(watch, "threads");
    watch->descriptors = map_named(watch, "descriptors");
    return g_steal_pointer(&watch);
}

void kernel_watch_stop(KernelWatch *watch)
{
    g_ptr_array_set_size(watch->links, 0);
}

void kernel_watch_free(KernelWatch *watch)
{
    g_ptr_array_unref(watch->links);
    ring_buffer__free(watch->doorbell);
    if (watch->ring) {
        while (kernel_watch_peek(watch))
            kernel_watch_drop(watch);
        munmap(watch->ring, sizeof *watch->ring);
    }
    bpf_object__close(watch->object);
    g_free(watch);
}

bool kernel_watch_add(KernelWatch *watch, pid_t pid, uint32_t flags)
{
    return bpf_map_update_elem(watch->processes, &pid, &flags, BPF_ANY) == 0;
}

void kernel_watch_remove(KernelWatch *watch, pid_t pid)
{
    bpf_map_delete_elem(watch->processes, &pid);
}

void kernel_watch_set_flags(KernelWatch *watch, pid_t pid, uint32_t flags)
{
    bpf_map_update_elem(watch->processes, &pid, &flags, BPF_EXIST);
}

bool kernel_watch_has(const KernelWatch *watch, pid_t pid)
{
    return bpf_map_lookup_elem(watch->processes, &pid, &(uint32_t){0}) == 0;
}

/* If the number is used again meanwhile, this puts the old socket back, and the program then finds
 * that it differs. */
void kernel_watch_stop_copying(KernelWatch *watch, DescriptorKey key, uint64_t inode)
{
    KernelDescriptor known;
    if (bpf_map_lookup_elem(watch->descriptors, &key, &known) != 0 || known.inode != inode)
        return;
    known.flags &= ~(uint32_t)DESCRIPTOR_COPIES;
    bpf_map_update_elem(watch->descriptors, &key, &known, BPF_EXIST);
}

Uprobes *kernel_watch_add_uprobes(KernelWatch *watch, pid_t pid, int fd, const GArray *hooks)
{
    return uprobes_new(watch->object, pid, fd, hooks);
}

static RecordHeader *oldest_record(const KernelWatch *watch)
{
    return (RecordHeader *)(watch->ring->bytes + watch->ring->tail % RECORD_RING_BYTES);
}

const RecordHeader *kernel_watch_peek(const KernelWatch *watch)
{
    const RecordHeader *record = oldest_record(watch);
    const uint32_t size = __atomic_load_n(&record->size, __ATOMIC_ACQUIRE);
    return size >= sizeof *record && size <= MAX_RECORD_BYTES ? record : NULL;
}

void kernel_watch_drop(KernelWatch *watch)
{
    RecordHeader *record = oldest_record(watch);
    const uint32_t size = record->size;
    explicit_bzero(record, size);
    __atomic_store_n(&watch->ring->tail, watch->ring->tail + size, __ATOMIC_RELEASE);
}

void kernel_watch_wait(KernelWatch *watch, int timeout_ms)
{
    ring_buffer__poll(watch->doorbell, timeout_ms);
}

GArray *kernel_watch_unreported_losses(const KernelWatch *watch)
{
    GArray *losses = ARRAY_OF(ThreadNews);
    KernelThread thread;
    for (uint64_t task = 0; bpf_map_get_next_key(watch->threads, task ? &task : NULL, &task) == 0;)
        if (bpf_map_lookup_elem(watch->threads, &task, &thread) == 0 && thread.news.lost)
            g_array_append_val(losses, thread.news);
    return losses;
}
