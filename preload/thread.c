#include "preload/thread.h"

#include "preload/kernel.h"
#include "preload/machine.h"
#include "preload/ring.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>

/* This process's view of one ring. */
typedef struct {
    _Atomic(Ring *) mapping;
    _Atomic uint64_t holder; /* thread pointer ^ process token of the last thread here to own it */
    _Atomic uint64_t token;  /* and that thread's token; written second, read first */
} Seat;

static Seat seats[MAX_RINGS];
static _Atomic uint64_t last_process;

/* No descriptor is kept. Remapping from a size of 0 makes a new view of the same file. */
static Ring *map_ring(uint32_t index)
{
    if (seats[index].mapping)
        return seats[index].mapping;
    uint32_t nearest = index;
    while (nearest > 0 && !seats[nearest - 1].mapping)
        nearest--;
    const void *from = nearest ? (void *)seats[nearest - 1].mapping : (void *)shim.region;
    const uint64_t skipped = ring_offset(index) - (nearest ? ring_offset(nearest - 1) : 0);
    const long view = KERNEL(mremap, from, 0, skipped + sizeof(Ring), MREMAP_MAYMOVE);
    if (view < 0)
        return NULL;
    KERNEL(munmap, view, skipped);
    seats[index].mapping = (Ring *)((uintptr_t)view + skipped);
    return seats[index].mapping;
}

/* glibc gives a dead thread's stack, and so its thread pointer, to the next thread. That proves
 * the death without a system call, so rings pass on as fast as threads come and go. */
static bool inherit_ring(uint64_t holder, uint64_t token, uint32_t *index)
{
    const uint32_t used = shim.region->rings_used;
    for (*index = 0; *index < used && *index < shim.ring_limit; ++*index) {
        uint64_t former = seats[*index].token;
        if (seats[*index].holder == holder &&
            atomic_compare_exchange_strong(&shim.region->owners[*index], &former, token))
            return true;
    }
    return false;
}

static bool take_free_ring(uint64_t token, uint32_t *index)
{
    Region *region = shim.region;
    for (*index = 0; *index < shim.ring_limit; ++*index) {
        uint64_t none = 0;
        if (RELAXED(region->owners[*index]) ||
            !atomic_compare_exchange_strong(&region->owners[*index], &none, token))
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
    ThreadNote note = {.token = new_token(),
                       .parent = last_process,
                       .handle = machine_thread_pointer(),
                       .birth = self.birth};
    if (atomic_compare_exchange_strong(&process.token, &note.process, note.token))
        last_process = note.process = note.token;
    note.pid = (int32_t)KERNEL(getpid, 0);
    note.parent_pid = (int32_t)KERNEL(getppid, 0);
    note.tid = self.tid = (int32_t)KERNEL(gettid, 0);
    KERNEL(prctl, PR_GET_NAME, note.name);

    self.joined = note.process;
    self.ring = NULL;
    /* A sandbox that hides its ids leaves it no way to be announced. */
    if (note.pid < 0 || note.tid < 0)
        return;
    const uint64_t holder = note.handle ^ note.process;
    uint32_t index = 0;
    if (!inherit_ring(holder, note.token, &index) && !take_free_ring(note.token, &index))
        return;
    seats[index].holder = holder;
    seats[index].token = note.token;
    self.ring = map_ring(index);
    if (self.ring && ring_note((Slot){.kind = SLOT_THREAD, .value = sizeof note}, &note))
        return;
    /* Unannounced, its calls would pass for the former owner's. The next call tries again. */
    if (self.ring)
        self.joined = 0;
    self.ring = NULL;
    shim.region->owners[index] = 0;
}

static bool has_joined(void)
{
    return self.joined && self.joined == process.token;
}

/* A fork copies the marks of a lent thread into memory that nobody else runs on. */
static void notice_fork(void)
{
    if (self.joined && !has_joined()) {
        self.vforks = 0;
        self.shared = false;
    }
}

bool thread_is_borrowed(void)
{
    return self.vforks && (has_joined() || !self.joined) && KERNEL(gettid, 0) != self.tid;
}

bool thread_join(void)
{
    shim_start();
    if (!shim.ring_limit)
        return false;
    notice_fork();
    if (self.shared)
        return false;
    if (self.vforks)
        return has_joined() && self.ring && !thread_is_borrowed();
    if (!has_joined() && collector_is_there()) {
        HOLD_SIGNALS;
        if (!has_joined())
            take_ring();
    }
    if (!has_joined() || !self.ring)
        return false;
    self.ready = ~self.joined;
    return true;
}

bool thread_join_for_call(void)
{
    if (thread_join())
        return true;
    /* A clone may run before its parent is back from making it, while the thread is still lent. */
    if (shim.ring_limit && (!self.vforks || self.shared))
        shim.region->ringless++;
    return false;
}

void thread_lend(void)
{
    if (!self.vforks && !thread_join() && shim.ring_limit)
        self.tid = (int32_t)KERNEL(gettid, 0);
    self.vforks++;
    atomic_signal_fence(memory_order_seq_cst);
    self.ready = 0;
}

void thread_reclaim(void)
{
    if (self.vforks)
        self.vforks--;
}

void thread_report(bool finished)
{
    if (!thread_join())
        return;
    ThreadStateNote note = {.handle = machine_thread_pointer(), .finished = finished};
    struct timespec used = {0};
    KERNEL(clock_gettime, CLOCK_THREAD_CPUTIME_ID, &used);
    KERNEL(prctl, PR_GET_NAME, note.name);
    note.cpu_ns = nanoseconds(used);
    HOLD_SIGNALS;
    ring_note((Slot){.kind = SLOT_THREAD_STATE, .value = sizeof note}, &note);
}

void thread_reset_all(void)
{
    for (Seat *seat = seats; seat < seats + shim.ring_limit; seat++) {
        if (seat->mapping)
            KERNEL(munmap, seat->mapping, sizeof(Ring));
        if (seat->token)
            *seat = (Seat){.holder = 0};
    }
    /* Each thread finds, as after a fork, that it has yet to join. */
    process.token = 0;
    last_process = 0;
}
