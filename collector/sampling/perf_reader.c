#include "collector/sampling/perf_reader.h"

#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/order.h"

enum {
    MAX_QUEUED_BYTES = 128 << 20, /* past this the rings fill, and the kernel counts the loss */
    LARGEST_OTHER_RECORD = PATH_MAX + 128,
};

struct PerfReader {
    const GArray *rings;
    GThread *thread;
    int stop_fd;
    GMutex lock; /* guards the rest, and the rings' tails */
    Clock clock;
    ClockReading earlier, latest;
    GPtrArray *queue;
    size_t queued_bytes;
    GPtrArray *outputs; /* for each ring: GBytes that await its next record, or NULL */
};

static void copy_out(const SampleRing *ring, uint64_t position, void *to, size_t bytes)
{
    const uint8_t *data = (const uint8_t *)ring->control + ring->control->data_offset;
    const size_t at = position % ring->control->data_size;
    const size_t first = MIN(bytes, ring->control->data_size - at);
    memcpy(to, data + at, first);
    memcpy((uint8_t *)to + first, data, bytes - first);
}

static void free_record(void *data)
{
    PerfRecord *record = data;
    if (record)
        g_bytes_unref(record->output);
    g_free(record);
}

static PerfRecord *enqueue(PerfReader *reader, uint32_t ring, size_t bytes)
{
    PerfRecord *record = g_malloc(offsetof(PerfRecord, header) + MAX(bytes, sizeof(SampleRecord)));
    record->ring = ring;
    record->ticks = 0;
    record->output = NULL;
    reader->queued_bytes += sizeof *record + bytes;
    g_ptr_array_add(reader->queue, record);
    return record;
}

/* A sample takes its full size in the ring, however little stack there was to copy. */
static void read_sample(PerfReader *reader, uint32_t index, uint64_t position, size_t size)
{
    const SampleRing *ring = &g_array_index(reader->rings, SampleRing, index);
    uint64_t copied = 0;
    if (size > sizeof(SampleRecord))
        copy_out(ring, position + size - sizeof copied, &copied, sizeof copied);
    const size_t bytes = MIN(size, sizeof(SampleRecord) + copied);
    PerfRecord *record = enqueue(reader, index, bytes);
    SampleRecord *sample = (SampleRecord *)&record->header;
    copy_out(ring, position, sample, bytes);
    sample->stack_bytes = copied;
    record->id = sample->id;
    record->output = g_steal_pointer(&reader->outputs->pdata[index]);
    reader->queued_bytes += record->output ? g_bytes_get_size(record->output) : 0;
}

static void read_other(PerfReader *reader, uint32_t index, uint64_t position, size_t size)
{
    const SampleRing *ring = &g_array_index(reader->rings, SampleRing, index);
    PerfRecord *record = enqueue(reader, index, size);
    copy_out(ring, position, &record->header, size);
    copy_out(ring, position + size - sizeof(SampleId), &record->id, sizeof(SampleId));
}

/* NULL unless the record is an OutputRecord. */
static GBytes *read_output(const SampleRing *ring, uint64_t position)
{
    OutputRecord record;
    copy_out(ring, position, &record, sizeof record);
    if (record.header.type != PERF_RECORD_SAMPLE || record.bytes <= PERF_SAMPLE_REGS_ABI_64)
        return NULL;
    void *bytes = g_malloc(record.bytes);
    copy_out(ring, position + offsetof(OutputRecord, bytes) + sizeof record.bytes, bytes,
             record.bytes);
    return g_bytes_new_take(bytes, record.bytes);
}

/* An output and its sample are written in one interrupt, so only news of a loss can part them. */
static void read_record(PerfReader *reader, uint32_t index, uint64_t position,
                        const struct perf_event_header *header)
{
    GBytes *output = read_output(&g_array_index(reader->rings, SampleRing, index), position);
    if (!output)
        (header->type == PERF_RECORD_SAMPLE ? read_sample : read_other)(reader, index, position,
                                                                        header->size);
    g_bytes_unref(reader->outputs->pdata[index]);
    reader->outputs->pdata[index] = output;
}

static void read_ring(PerfReader *reader, uint32_t index)
{
    const SampleRing *ring = &g_array_index(reader->rings, SampleRing, index);
    struct perf_event_mmap_page *control = ring->control;
    const uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
    bool overflowed = false;
    for (uint64_t tail = control->data_tail; tail != head;) {
        struct perf_event_header header;
        copy_out(ring, tail, &header, sizeof header);
        read_record(reader, index, tail, &header);
        const uint64_t used = __atomic_load_n(&control->data_head, __ATOMIC_RELAXED) - tail;
        overflowed |= control->data_size - used < LARGEST_OTHER_RECORD;
        tail += header.size;
        __atomic_store_n(&control->data_tail, tail, __ATOMIC_RELEASE);
    }
    if (!overflowed || reader->queue->len == 0)
        return;
    const PerfRecord *last = reader->queue->pdata[reader->queue->len - 1];
    PerfRecord *mark = enqueue(reader, index, sizeof mark->header);
    mark->id = last->id;
    mark->header.type = RECORD_OVERFLOW;
}

/* Samples must fall between the right calls, which may be under a microsecond apart. The trace's
 * clock is not that close to CLOCK_MONOTONIC, so times go by way of readings around them. */
static void convert_times(PerfReader *reader, guint first, ClockReading now)
{
    if (now.ns - reader->latest.ns > NS_PER_MS) {
        reader->earlier = reader->latest;
        reader->latest = now;
    }
    const double rate =
        (double)(now.ticks - reader->earlier.ticks) / (double)MAX(now.ns - reader->earlier.ns, 1);
    for (guint i = first; i < reader->queue->len; i++) {
        PerfRecord *record = reader->queue->pdata[i];
        const int64_t since_ns = (int64_t)(record->id.monotonic_ns - now.ns);
        record->ticks = now.ticks + (uint64_t)(int64_t)((double)since_ns * rate);
    }
}

/* Returns a time by which all that happened is in the queue. */
static uint64_t read_rings(PerfReader *reader)
{
    const ClockReading now = clock_read(&reader->clock);
    const guint first = reader->queue->len;
    for (guint i = 0; i < reader->rings->len; i++)
        read_ring(reader, i);
    convert_times(reader, first, now);
    return now.ns;
}

static void *keep_reading(void *data)
{
    PerfReader *reader = data;
    const guint count = reader->rings->len;
    g_autofree struct pollfd *fds = g_new(struct pollfd, count + 1);
    for (guint i = 0; i < count; i++)
        fds[i] = (struct pollfd){g_array_index(reader->rings, SampleRing, i).fd, POLLIN, 0};
    fds[count] = (struct pollfd){reader->stop_fd, POLLIN, 0};
    while (poll(fds, count + 1, -1) < 0 || !fds[count].revents) {
        g_mutex_lock(&reader->lock);
        if (reader->queued_bytes < MAX_QUEUED_BYTES)
            read_rings(reader);
        g_mutex_unlock(&reader->lock);
    }
    return NULL;
}

PerfReader *perf_reader_new(const GArray *rings, const Clock *clock)
{
    PerfReader *reader = g_new(PerfReader, 1);
    *reader =
        (PerfReader){.rings = rings,
                     .stop_fd = eventfd(0, EFD_CLOEXEC),
                     .clock = *clock,
                     .earlier = clock->last,
                     .latest = clock->last,
                     .queue = g_ptr_array_new_with_free_func(free_record),
                     .outputs = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref)};
    g_ptr_array_set_size(reader->outputs, (gint)rings->len);
    g_mutex_init(&reader->lock);
    /* Without a descriptor to spare, perf_reader_take() alone reads the rings. */
    if (reader->stop_fd >= 0)
        reader->thread = g_thread_try_new("heddle-samples", keep_reading, reader, NULL);
    return reader;
}

static int earliest_first(gconstpointer left, gconstpointer right)
{
    const PerfRecord *a = *(PerfRecord *const *)left, *b = *(PerfRecord *const *)right;
    return COMPARE(a->id.monotonic_ns, b->id.monotonic_ns);
}

GPtrArray *perf_reader_take(PerfReader *reader)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&reader->lock);
    const uint64_t horizon_ns = read_rings(reader);
    GPtrArray *taken = reader->queue;
    g_ptr_array_sort(taken, earliest_first); /* stable */
    reader->queue = g_ptr_array_new_with_free_func(free_record);
    reader->queued_bytes = 0;
    /* A later record may depend on one that reached another ring after it was read. */
    guint due = taken->len;
    while (due > 0 && ((PerfRecord *)taken->pdata[due - 1])->id.monotonic_ns > horizon_ns)
        due--;
    for (guint i = due; i < taken->len; i++)
        g_ptr_array_add(reader->queue, g_steal_pointer(&taken->pdata[i]));
    g_ptr_array_set_size(taken, (gint)due);
    return taken;
}

void perf_reader_free(PerfReader *reader)
{
    eventfd_write(reader->stop_fd, 1);
    if (reader->thread)
        g_thread_join(reader->thread);
    close(reader->stop_fd);
    g_ptr_array_unref(reader->queue);
    g_ptr_array_unref(reader->outputs);
    g_mutex_clear(&reader->lock);
    g_free(reader);
}
