#include "collector/sampling/counters.h"

#include "collector/os/processors.h"
#include "collector/sampling/records.h"
#include "collector/sampling/refusal.h"
#include "common/arrays.h"
#include "preload/layout.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    LARGEST_RING = 8 << 20,
    SMALLEST_RING = 256 << 10,
    ALL_RINGS = 256 << 20,
    LEAST_SAMPLES_IN_RING = 32,
    LARGEST_RECORD = 64 << 10,
    /* Leaves room for the rest of a sample and, in a ring that is full of them, for other records.
     */
    STACK_MARGIN = 1 << 10,
};

/* PERF_FORMAT_LOST, which is in the headers only since Linux 6.0. */
enum { READ_FORMAT_LOST = 1 << 4 };

struct Counters {
    uint64_t period_ns;
    uint32_t ring_bytes;
    uint64_t read_format;
    GArray *rings;
    GArray *timers; /* struct pollfd */
    CounterTotals closed;
    int program; /* that runs at each sample, or -1 */
};

static struct perf_event_attr idle_attributes(void)
{
    return (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof(struct perf_event_attr),
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .disabled = true,
                                    .exclude_kernel = true,
                                    .exclude_hv = true,
                                    .use_clockid = true,
                                    .clockid = CLOCK_MONOTONIC};
}

static int open_event(const struct perf_event_attr *attributes, pid_t tid, int cpu)
{
    return (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static int try_event(const struct perf_event_attr *attributes, pid_t tid)
{
    const int fd = open_event(attributes, tid, -1);
    if (fd < 0)
        return errno;
    close(fd);
    return 0;
}

int counters_try(pid_t tid)
{
    const struct perf_event_attr attributes = idle_attributes();
    return try_event(&attributes, tid);
}

static void close_rings(Counters *counters)
{
    for (guint i = 0; i < counters->rings->len; i++) {
        const SampleRing *ring = &g_array_index(counters->rings, SampleRing, i);
        munmap(ring->control, PAGE_BYTES + counters->ring_bytes);
        close(ring->fd);
    }
    g_array_set_size(counters->rings, 0);
}

/* The rings are Heddle's own, so they outlast any thread. Returns an errno, negated if mmap's. */
static int open_rings(Counters *counters, const GArray *cpus)
{
    struct perf_event_attr attributes = idle_attributes();
    attributes.watermark = true;
    attributes.wakeup_watermark = counters->ring_bytes / 4;
    FOR_EACH(int, cpu, cpus) {
        SampleRing ring = {*cpu, open_event(&attributes, 0, *cpu), NULL};
        if (ring.fd < 0)
            return errno;
        ring.control = mmap(NULL, PAGE_BYTES + counters->ring_bytes, PROT_READ | PROT_WRITE,
                            MAP_SHARED, ring.fd, 0);
        if (ring.control == MAP_FAILED) {
            const int cause = errno;
            close(ring.fd);
            return -cause;
        }
        g_array_append_val(counters->rings, ring);
    }
    return 0;
}

/* The memory that a user may lock cannot be computed beforehand, so sizes are tried. */
static bool open_largest_rings(Counters *counters, GError **error)
{
    g_autoptr(GArray) cpus = processors_online();
    int cause = 0;
    for (uint32_t bytes = LARGEST_RING; bytes >= SMALLEST_RING && cause <= 0; bytes /= 2) {
        if ((size_t)cpus->len * bytes > ALL_RINGS && bytes > SMALLEST_RING)
            continue;
        counters->ring_bytes = bytes;
        cause = open_rings(counters, cpus);
        if (cause == 0)
            return true;
        close_rings(counters);
    }
    return cause > 0
               ? refusal_of_counter(cause, 0, error)
               : refusal_of_memory(-cause, (size_t)cpus->len * (PAGE_BYTES + SMALLEST_RING), error);
}

Counters *counters_new(uint64_t period_ns, GError **error)
{
    Counters *counters = g_new(Counters, 1);
    *counters = (Counters){.period_ns = period_ns,
                           .program = -1,
                           .rings = g_array_new(false, false, sizeof(SampleRing)),
                           .timers = g_array_new(false, false, sizeof(struct pollfd))};
    if (!open_largest_rings(counters, error)) {
        counters_free(counters);
        return NULL;
    }
    struct perf_event_attr attributes = idle_attributes();
    attributes.read_format = READ_FORMAT_LOST;
    counters->read_format = try_event(&attributes, 0) == 0 ? READ_FORMAT_LOST : 0;
    return counters;
}

const GArray *counters_rings(const Counters *counters)
{
    return counters->rings;
}

uint32_t counters_stack_bytes(const Counters *counters)
{
    return MIN(counters->ring_bytes / LEAST_SAMPLES_IN_RING, LARGEST_RECORD) - STACK_MARGIN;
}

int counters_open_output(const SampleRing *ring)
{
    struct perf_event_attr attributes = idle_attributes();
    attributes.config = PERF_COUNT_SW_BPF_OUTPUT;
    attributes.sample_period = 1;
    attributes.sample_type = OUTPUT_FIELDS;
    attributes.sample_id_all = true;
    attributes.disabled = false;
    const int fd = open_event(&attributes, -1, ring->cpu);
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0)
        return fd;
    close(fd);
    return -1;
}

void counters_set_program(Counters *counters, int program)
{
    counters->program = program;
}

int counters_add(Counters *counters, pid_t tid, bool from_exec)
{
    struct perf_event_attr attributes = idle_attributes();
    attributes.config = PERF_COUNT_SW_TASK_CLOCK;
    attributes.sample_period = counters->period_ns;
    attributes.sample_type = SAMPLED_FIELDS;
    attributes.sample_regs_user = SAMPLED_REGISTER_MASK;
    attributes.sample_stack_user = counters_stack_bytes(counters);
    attributes.read_format = counters->read_format;
    attributes.inherit = attributes.sample_id_all = true;
    attributes.task = attributes.comm = attributes.comm_exec = true;
    attributes.mmap = attributes.mmap2 = true;
    /* Never enabled later: a thread that was started meanwhile could keep a disabled copy. */
    attributes.disabled = attributes.enable_on_exec = from_exec;
    for (guint i = 0; i < counters->rings->len; i++) {
        const SampleRing *ring = &g_array_index(counters->rings, SampleRing, i);
        const struct pollfd timer = {.fd = open_event(&attributes, tid, ring->cpu)};
        if (timer.fd < 0)
            return errno;
        g_array_append_val(counters->timers, timer);
        if (ioctl(timer.fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0)
            return errno;
        /* Without it, samples only lack what it adds. */
        if (counters->program >= 0)
            ioctl(timer.fd, PERF_EVENT_IOC_SET_BPF, counters->program);
    }
    return 0;
}

static void add_to(CounterTotals *totals, int fd)
{
    CounterTotals own = {0};
    if (read(fd, &own, sizeof own) > 0) {
        totals->cpu_ns += own.cpu_ns;
        totals->lost += own.lost;
    }
}

bool counters_reap(Counters *counters)
{
    GArray *timers = counters->timers;
    if (poll((struct pollfd *)timers->data, timers->len, 0) <= 0)
        return timers->len > 0;
    for (guint i = timers->len; i-- > 0;) {
        const struct pollfd *timer = &g_array_index(timers, struct pollfd, i);
        if (timer->revents & POLLHUP) {
            add_to(&counters->closed, timer->fd);
            close(timer->fd);
            g_array_remove_index_fast(timers, i);
        }
    }
    return timers->len > 0;
}

void counters_stop(Counters *counters)
{
    for (guint i = 0; i < counters->timers->len; i++)
        ioctl(g_array_index(counters->timers, struct pollfd, i).fd, PERF_EVENT_IOC_DISABLE, 0);
}

CounterTotals counters_total(const Counters *counters)
{
    CounterTotals totals = counters->closed;
    for (guint i = 0; i < counters->timers->len; i++)
        add_to(&totals, g_array_index(counters->timers, struct pollfd, i).fd);
    return totals;
}

void counters_free(Counters *counters)
{
    for (guint i = 0; i < counters->timers->len; i++)
        close(g_array_index(counters->timers, struct pollfd, i).fd);
    close_rings(counters);
    g_array_unref(counters->timers);
    g_array_unref(counters->rings);
    g_free(counters);
}
