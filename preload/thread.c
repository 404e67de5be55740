#include "preload/thread.h"

#include "preload/kernel.h"
#include "preload/payload_key.h"
#include "preload/ring_map.h"

#include <sys/prctl.h>
#include <time.h>

/* Clear in a process's token, so that self.ready shows whether it is inverted. */
#define TOP_BIT (UINT64_C(1) << 63)

static _Atomic uint64_t last_process;

static CipherBlock unannounced_salt;

/* The token of the process in which the thread took its ring, or 0. */
static uint64_t joined_in(void)
{
    const uint64_t ready = self.ready;
    return ready & TOP_BIT ? ~ready : ready;
}

/* glibc gives a dead thread's stack, and so its thread pointer, to the next thread. That proves
 * the death without a system call, so rings pass on as fast as threads come and go. */
static bool inherit_ring(uint64_t holder, uint64_t token, uint32_t *index)
{
    const uint32_t used = shim.region->rings_used;
    for (*index = 0; *index < used && *index < shim.ring_limit; ++*index) {
        const RingMap *map = ring_map_find(*index);
        uint64_t former = map ? map->token : 0;
        if (map && map->holder == holder &&
            atomic_compare_exchange_strong(&shim.region->owners[*index], &former, token))
            return true;
    }
    return false;
}

/* The shared table is not trusted for this: a thread would move a view that another writes to. */
static bool is_in_use_here(uint32_t index, const ThreadNote *taker)
{
    const RingMap *map = ring_map_find(index);
    return map && map->tid != taker->tid && KERNEL(tgkill, taker->pid, map->tid, 0) == 0;
}

static bool take_free_ring(const ThreadNote *taker, uint32_t *index)
{
    Region *region = shim.region;
    for (*index = 0; *index < shim.ring_limit; ++*index) {
        uint64_t none = 0;
        if (RELAXED(region->owners[*index]) || is_in_use_here(*index, taker) ||
            !atomic_compare_exchange_strong(&region->owners[*index], &none, taker->token))
            continue;
        uint32_t used = region->rings_used;
        while (used <= *index &&
               !atomic_compare_exchange_weak(&region->rings_used, &used, *index + 1))
            continue;
        return true;
    }
    return false;
}

static void take_ring(void)
{
    ThreadNote note = {.token = new_token() & ~TOP_BIT,
                       .parent = last_process,
                       .handle = cpu_thread_pointer(),
                       .birth = self.birth};
    if (atomic_compare_exchange_strong(&process.token, &note.process, note.token)) {
        last_process = note.process = note.token;
        if (note.parent)
            payload_key_derive(&unannounced_salt);
    }
    note.salt = unannounced_salt;
    note.pid = (int32_t)KERNEL(getpid, 0);
    note.parent_pid = (int32_t)KERNEL(getppid, 0);
    note.tid = self.tid = (int32_t)KERNEL(gettid, 0);
    KERNEL(prctl, PR_GET_NAME, note.name);

    self.ready = note.process;
    self.ring = NULL;
    /* A sandbox that hides its ids leaves it no way to be announced. */
    if (note.pid < 0 || note.tid < 0)
        return;
    const uint64_t holder = note.handle ^ note.process;
    uint32_t index = 0;
    if (!inherit_ring(holder, note.token, &index) && !take_free_ring(&note, &index))
        return;
    RingMap *map = ring_map_take(index);
    if (map) {
        map->tid = note.tid;
        map->holder = holder;
        map->token = note.token;
    }
    if (self.ring) {
        self.ring->cpu = (CpuReading){0};
        self.ring->gil = (ReleasedGil){0};
    }
    if (self.ring && ring_note((Slot){.kind = SLOT_THREAD, .value = sizeof note}, &note)) {
        unannounced_salt = (CipherBlock){0};
        return;
    }
    /* Unannounced, its calls would pass for the former owner's. The next call tries again. */
    if (self.ring)
        self.ready = 0;
    self.ring = NULL;
    if (map)
        map->tid = 0;
    shim.region->owners[index] = 0;
}

static bool has_joined(void)
{
    return joined_in() && joined_in() == process.token;
}

/* A fork copies `vforks` and `shared` into memory that nobody else runs on. */
static void notice_fork(void)
{
    if (joined_in() && !has_joined()) {
        self.vforks = 0;
        self.shared = false;
    }
}

bool thread_is_vfork_child(void)
{
    return self.vforks && (has_joined() || !joined_in()) && KERNEL(gettid, 0) != self.tid;
}

bool thread_join(void)
{
    if (!shim.ring_limit || !collector_is_there())
        return false;
    notice_fork();
    if (self.shared)
        return false;
    if (self.vforks)
        return has_joined() && self.ring && !thread_is_vfork_child();
    if (!has_joined()) {
        HOLD_SIGNALS;
        if (!has_joined() && ring_map_retire_marked_view())
            take_ring();
    }
    if (!has_joined() || !self.ring)
        return false;
    self.ready = ~joined_in();
    return true;
}

bool thread_join_for_call(void)
{
    if (thread_join())
        return true;
    /* A clone may run before its parent has called thread_end_vfork. */
    if (shim.ring_limit && (!self.vforks || self.shared))
        shim.region->ringless++;
    return false;
}

void thread_begin_vfork(void)
{
    if (!self.vforks && !thread_join() && shim.ring_limit)
        self.tid = (int32_t)KERNEL(gettid, 0);
    self.vforks++;
    atomic_signal_fence(memory_order_seq_cst);
    self.ready = joined_in();
}

void thread_end_vfork(void)
{
    if (self.vforks)
        self.vforks--;
}

void thread_report(bool finished)
{
    if (!thread_join())
        return;
    ThreadStateNote note = {.handle = cpu_thread_pointer(), .finished = finished};
    struct timespec used = {0};
    KERNEL(clock_gettime, CLOCK_THREAD_CPUTIME_ID, &used);
    KERNEL(prctl, PR_GET_NAME, note.name);
    note.cpu_ns = nanoseconds(used);
    thread_note((Slot){.kind = SLOT_THREAD_STATE, .value = sizeof note}, &note);
}

void thread_reset_all(void)
{
    ring_map_reset();
    /* Each thread finds, as after a fork, that it has yet to join. */
    process.token = 0;
    last_process = 0;
}

bool thread_publish_slowly(uint64_t time, uint64_t header, uint64_t object, uint64_t value)
{
    if (!shim.ring_limit)
        return false;
    const Slot slot = {.time = time,
                       .stack = (uint32_t)header,
                       .boundary = (uint16_t)(header >> 32),
                       .kind = (uint8_t)(header >> 48),
                       .flags = (uint8_t)(header >> 56),
                       .object = object,
                       .value = value};
    HOLD_SIGNALS;
    return thread_join() && ring_append(&slot);
}

bool thread_note(Slot slot, const void *bytes)
{
    HOLD_SIGNALS;
    return thread_join() && ring_note(slot, bytes);
}
