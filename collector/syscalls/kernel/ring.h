/* Part of watch.bpf.c: the writing of records. */
#pragma once

#include "collector/bpf/program.h"
#include "collector/syscalls/kernel/records.h"

#define LEAST(a, b) ((a) < (b) ? (a) : (b))

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(RecordRing));
} ring SEC(".maps");

/* It carries nothing, and only wakes the collector. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4096);
} doorbell SEC(".maps");

/* How full the ring may be for each kind of record. Stacks are given up before calls are, and calls
 * before the lives of threads. The rest is for writers that found room at the same moment. */
enum {
    ROOM_FOR_STACKS = RECORD_RING_BYTES / 16 * 10,
    ROOM_FOR_CALLS = RECORD_RING_BYTES / 16 * 13,
    ROOM_FOR_LIVES = RECORD_RING_BYTES / 16 * 14,
    WAKE_EVERY_BYTES = 1 << 20,
};

typedef struct {
    void *start; /* NULL if there was no room */
    uint64_t offset;
    uint32_t size;
} Reservation;

INLINE RecordRing *the_ring(void)
{
    return bpf_map_lookup_elem(&ring, &(uint32_t){0});
}

INLINE void wake_collector(void)
{
    bpf_ringbuf_output(&doorbell, &(uint64_t){0}, sizeof(uint64_t), 0);
}

/* The record is all zeros but for its header. It must be committed. */
INLINE Reservation reserve(KernelThread *thread, RecordKind kind, uint64_t size, uint64_t room)
{
    RecordRing *records = the_ring();
    size = (size + 7) & ~7ULL;
    if (!records)
        return (Reservation){0};
    const uint64_t tail = *(volatile uint64_t *)&records->tail;
    if (*(volatile uint64_t *)&records->head + size - tail > room)
        return (Reservation){0};
    const uint64_t position = __sync_fetch_and_add(&records->head, size);
    if (position % WAKE_EVERY_BYTES < size)
        wake_collector();
    const uint64_t offset = position & (RECORD_RING_BYTES - 8);
    RecordHeader *header = (RecordHeader *)(records->bytes + offset);
    header->kind = kind;
    header->time_ns = bpf_ktime_get_ns();
    header->all_lost = records->lost;
    header->news = thread->news;
    thread->news = (ThreadNews){thread->news.pid, thread->news.tid};
    return (Reservation){header, offset, (uint32_t)size};
}

INLINE void commit(Reservation record)
{
    __sync_lock_test_and_set(&((RecordHeader *)record.start)->size, record.size);
}

INLINE void lose_call(KernelThread *thread)
{
    RecordRing *records = the_ring();
    if (records)
        __sync_fetch_and_add(&records->lost, 1);
    if (thread->news.lost++ == 0)
        thread->news.lost_since_ns = bpf_ktime_get_ns();
}

/* Copies the program's memory to an offset in the ring. It never waits for a page: if one is not
 * there, it writes zeros and returns an error. Not being static, it is verified only once. */
__attribute__((noinline)) int copy_to_ring(uint64_t offset, uint64_t address, uint64_t size)
{
    RecordRing *records = the_ring();
    if (!records || offset > RECORD_RING_BYTES + MAX_RECORD_BYTES || size > MAX_RECORD_BYTES)
        return -1;
    return (int)bpf_probe_read_user(records->bytes + offset, (uint32_t)size, (void *)address);
}
