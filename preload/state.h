/* The shim's state: of the image, of the process and of the thread. */
#pragma once

#include "cpu.h"
#include "preload/decode.h"
#include "preload/layout.h"

#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(hidden)

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
/* For the functions that nearly every request of a server runs, and the small variables that they
 * read. The linker puts each kind together: a switch between processes may empty the TLB, and each
 * page that is touched after it then costs as much as two lock calls. */
#define HOT __attribute__((hot))
#define HOT_DATA __attribute__((section(".hot_data")))
#define RELAXED(atomic) atomic_load_explicit(&(atomic), memory_order_relaxed)

/* Inherited by a forked child. */
typedef struct {
    /* The groups to record. Before the shim has started it is all of them, which leads the first
     * call to start it. */
    const _Atomic uint32_t *gate;
    Region *region; /* NULL if nothing is recorded */
    ptrdiff_t rseq_offset;
    uint32_t ring_limit;
    bool uses_tsc, has_rseq;
    bool started;
    _Atomic bool is_server; /* it has listened or accepted, or was attached to: see rules.h */
} Shim;

/* The kernel zeroes this in a forked child, however the fork was made. */
typedef struct {
    _Alignas(PAGE_BYTES) _Atomic uint64_t token;
    _Atomic bool is_changing_probes;
} Process;

/* At most 64 bytes, or the shim cannot be loaded into a running program. */
typedef struct {
    /* The token of the process in which it took its ring; inverted while a call needs no further
     * check. */
    uint64_t ready;
    Ring *ring;     /* its first page */
    Ring *view;     /* the same ring, as far as slot_mask reaches; it may move, or have VIEW_MARK */
    uint64_t birth; /* while it starts, or forks: the new task's token */
    /* [stack_low, stack_top) is known to be its stack, and nothing below stack_floor is. */
    uintptr_t stack_low, stack_top, stack_floor;
    int32_t tid;
    uint16_t slot_mask;
    uint8_t vforks; /* vfork children that may be running on this state */
    bool shared;    /* with a clone, whose calls cannot be told from this thread's */
} ThreadState;
_Static_assert(sizeof(ThreadState) <= 64,
               "the loader keeps little room for late thread-local data");

extern const _Atomic uint32_t no_groups;
extern Shim shim;
extern Process process;
extern __thread ThreadState self __attribute__((tls_model("initial-exec")));

/* Ends recording in this process and its future children. */
void shim_retire(void);

INLINE bool thread_is_ready(void)
{
    return ~self.ready == RELAXED(process.token);
}

INLINE bool watching(uint32_t groups)
{
    return atomic_load_explicit(shim.gate, memory_order_relaxed) & groups;
}

INLINE uint64_t new_token(void)
{
    return atomic_fetch_add(&shim.region->next_token, 1);
}

INLINE uint32_t new_site(void)
{
    return SITE_OF_SHIM | shim.region->next_site++;
}

#pragma GCC visibility pop
