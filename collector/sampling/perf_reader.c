#include "collector/sampling/perf_reader.h"

#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    MAX_QUEUED_BYTES = 128 << 20, /* past this the rings fill, and the kernel counts the loss */
    LARGEST_OTHER_RECORD = PATH_MAX + 128,
};

struct Feed {
    const GArray *rings;
    GThread *thread;
    int stop_fd;
    GMutex lock; /* guards the rest, and the rings' tails */
    Clock clock;
    ClockReading earlier, latest;
    GPtrArray *queue;
    size_t queued_bytes;
};

static void copy_out(const SampleRing *ring, uint64_t position, void *to, size_t bytes)
{
    const uint8_t *data = (const uint8_t *)ring->control + ring->control->data_offset;
    const size_t at = position % ring->control->data_size;
    const size_t first = MIN(bytes, ring->control->data_size - at);
    memcpy(to, data + at, first);
    memcpy((uint8_t *)to + first, data, bytes - first);
}

static FedRecord *enqueue(Feed *feed, uint32_t ring, size_t bytes)
{
    FedRecord *record = g_malloc(offsetof(FedRecord, header) + MAX(bytes, sizeof(SampleRecord)));
    record->ring = ring;
    record->ticks = 0;
    feed->queued_bytes += sizeof *record + bytes;
    g_ptr_array_add(feed->queue, record);
    return record;
}

/* A sample takes its full size in the ring, however little stack there was to copy. */
static void read_sample(Feed *feed, uint32_t index, uint64_t position, size_t size)
{
    const SampleRing *ring = &g_array_index(feed->rings, SampleRing, index);
    uint64_t copied = 0;
    if (size > sizeof(SampleRecord))
        copy_out(ring, position + size - sizeof copied, &copied, sizeof copied);
    const size_t bytes = MIN(size, sizeof(SampleRecord) + copied);
    FedRecord *record = enqueue(feed, index, bytes);
    SampleRecord *sample = (SampleRecord *)&record->header;
    copy_out(ring, position, sample, bytes);
    sample->stack_bytes = copied;
    record->stamp = sample->stamp;
}

static void read_other(Feed *feed, uint32_t index, uint64_t position, size_t size)
{
    const SampleRing *ring = &g_array_index(feed->rings, SampleRing, index);
    FedRecord *record = enqueue(feed, index, size);
    copy_out(ring, position, &record->header, size);
    copy_out(ring, position + size - sizeof(Stamp), &record->stamp, sizeof(Stamp));
}

static void read_ring(Feed *feed, uint32_t index)
{
    const SampleRing *ring = &g_array_index(feed->rings, SampleRing, index);
    struct perf_event_mmap_page *control = ring->control;
    const uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
    bool overflowed = false;
    for (uint64_t tail = control->data_tail; tail != head;) {
        struct perf_event_header header;
        copy_out(ring, tail, &header, sizeof header);
        (header.type == PERF_RECORD_SAMPLE ? read_sample : read_other)(feed, index, tail,
                                                                       header.size);
        const uint64_t used = __atomic_load_n(&control->data_head, __ATOMIC_RELAXED) - tail;
        overflowed |= control->data_size - used < LARGEST_OTHER_RECORD;
        tail += header.size;
        __atomic_store_n(&control->data_tail, tail, __ATOMIC_RELEASE);
    }
    if (!overflowed)
        return;
    const FedRecord *last = feed->queue->pdata[feed->queue->len - 1];
    FedRecord *mark = enqueue(feed, index, sizeof mark->header);
    mark->stamp = last->stamp;
    mark->header.type = RECORD_OVERFLOW;
}

/* Samples must fall between the right calls, which may be under a microsecond apart. The trace's
 * clock is not that close to CLOCK_MONOTONIC, so times go by way of readings around them. */
static void convert_times(Feed *feed, guint first, ClockReading now)
{
    if (now.ns - feed->latest.ns > NS_PER_MS) {
        feed->earlier = feed->latest;
        feed->latest = now;
    }
    const double rate =
        (double)(now.ticks - feed->earlier.ticks) / (double)MAX(now.ns - feed->earlier.ns, 1);
    for (guint i = first; i < feed->queue->len; i++) {
        FedRecord *record = feed->queue->pdata[i];
        const int64_t since_ns = (int64_t)(record->stamp.monotonic_ns - now.ns);
        record->ticks = now.ticks + (uint64_t)(int64_t)((double)since_ns * rate);
    }
}

/* Returns a time by which all that happened is in the queue. */
static uint64_t read_rings(Feed *feed)
{
    const ClockReading now = clock_read(&feed->clock);
    const guint first = feed->queue->len;
    for (guint i = 0; i < feed->rings->len; i++)
        read_ring(feed, i);
    convert_times(feed, first, now);
    return now.ns;
}

static void *keep_reading(void *data)
{
    Feed *feed = data;
    const guint count = feed->rings->len;
    g_autofree struct pollfd *fds = g_new(struct pollfd, count + 1);
    for (guint i = 0; i < count; i++)
        fds[i] = (struct pollfd){g_array_index(feed->rings, SampleRing, i).fd, POLLIN, 0};
    fds[count] = (struct pollfd){feed->stop_fd, POLLIN, 0};
    while (poll(fds, count + 1, -1) < 0 || !fds[count].revents) {
        g_mutex_lock(&feed->lock);
        if (feed->queued_bytes < MAX_QUEUED_BYTES)
            read_rings(feed);
        g_mutex_unlock(&feed->lock);
    }
    return NULL;
}

Feed *feed_new(const GArray *rings, const Clock *clock)
{
    Feed *feed = g_new(Feed, 1);
    *feed = (Feed){.rings = rings,
                   .stop_fd = eventfd(0, EFD_CLOEXEC),
                   .clock = *clock,
                   .earlier = clock->last,
                   .latest = clock->last,
                   .queue = g_ptr_array_new_with_free_func(g_free)};
    g_mutex_init(&feed->lock);
    /* Without a descriptor to spare, feed_take() alone reads the rings. */
    if (feed->stop_fd >= 0)
        feed->thread = g_thread_try_new("heddle-samples", keep_reading, feed, NULL);
    return feed;
}

static int earliest_first(gconstpointer left, gconstpointer right)
{
    const uint64_t a = (*(FedRecord *const *)left)->stamp.monotonic_ns;
    const uint64_t b = (*(FedRecord *const *)right)->stamp.monotonic_ns;
    return (a > b) - (a < b);
}

GPtrArray *feed_take(Feed *feed)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&feed->lock);
    const uint64_t horizon_ns = read_rings(feed);
    GPtrArray *taken = feed->queue;
    g_ptr_array_sort(taken, earliest_first); /* stable */
    feed->queue = g_ptr_array_new_with_free_func(g_free);
    feed->queued_bytes = 0;
    /* A later one may rest on a record that came to another ring after that was read. */
    guint due = taken->len;
    while (due > 0 && ((FedRecord *)taken->pdata[due - 1])->stamp.monotonic_ns > horizon_ns)
        due--;
    for (guint i = due; i < taken->len; i++)
        g_ptr_array_add(feed->queue, g_steal_pointer(&taken->pdata[i]));
    g_ptr_array_set_size(taken, (gint)due);
    return taken;
}

void feed_free(Feed *feed)
{
    eventfd_write(feed->stop_fd, 1);
    if (feed->thread)
        g_thread_join(feed->thread);
    close(feed->stop_fd);
    g_ptr_array_unref(feed->queue);
    g_mutex_clear(&feed->lock);
    g_free(feed);
}
