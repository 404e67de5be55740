#include "preload/ring_map.h"

#include "preload/arena.h"
#include "preload/kernel.h"
#include "preload/marked_append.h"
#include "preload/own_memory.h"
#include "preload/sandbox.h"

#include <sys/mman.h>

enum { BLOCK_MAPS = 64, GROWTH = 4, SHARE_OF_LIMIT = 128 };

/* The longest note needs a view of this many slots, so that is granted under any limit. */
enum { ESSENTIAL_SLOTS = FIRST_PAGE_SLOTS * GROWTH };
_Static_assert(ESSENTIAL_SLOTS * sizeof(Slot) > MAX_NOTE_BYTES, "a note is written in one piece");

/* Nothing tells when a retired view could be unmapped, so a process makes only so many. */
enum { MOST_RETIRED_VIEWS = 64 };

static _Atomic uint32_t retired_views;
static _Atomic(RingMap *) blocks[MAX_RINGS / BLOCK_MAPS];
static Arena arena;
static Quota quota;

RingMap *ring_map_find(uint32_t index)
{
    RingMap *block = blocks[index / BLOCK_MAPS];
    return block && block[index % BLOCK_MAPS].first_page ? &block[index % BLOCK_MAPS] : NULL;
}

/* No descriptor is kept. Remapping from a size of 0 makes a new mapping of the same file, which is
 * locked if the first one is. */
static char *map_again(const void *page, size_t bytes)
{
    own_memory_unlock(page, PAGE_BYTES);
    const long mapping = KERNEL(mremap, page, 0, bytes, MREMAP_MAYMOVE);
    return mapping < 0 ? NULL : (char *)mapping;
}

/* Maps the page that lies `distance` further on in the file. All between is mapped for a moment, so
 * under a limit it goes there in short steps. */
static Ring *map_further(const void *from, uint64_t distance)
{
    const uint64_t longest =
        distance > sizeof(Ring) && own_memory_is_limited() ? sizeof(Ring) : distance;
    char *page = NULL;
    do {
        const uint64_t step = distance < longest ? distance : longest;
        char *span = map_again(page ? page : from, step + PAGE_BYTES);
        if (page)
            KERNEL(munmap, page, PAGE_BYTES);
        if (!span)
            return NULL;
        KERNEL(munmap, span, step);
        page = span + step;
        distance -= step;
    } while (distance);
    return (Ring *)page;
}

static RingMap *map_first_page(uint32_t index)
{
    _Atomic(RingMap *) *block = &blocks[index / BLOCK_MAPS];
    RingMap *none = NULL;
    if (!*block)
        atomic_compare_exchange_strong(block, &none, arena_take(&arena, BLOCK_MAPS * sizeof *none));
    if (!*block)
        return NULL;
    uint32_t nearest = index;
    while (nearest > 0 && !ring_map_find(nearest - 1))
        nearest--;
    (*block)[index % BLOCK_MAPS].first_page =
        nearest ? map_further(ring_map_find(nearest - 1)->first_page,
                              ring_offset(index) - ring_offset(nearest - 1))
                : map_further(shim.region, ring_offset(index));
    return ring_map_find(index);
}

static void use(const RingMap *map)
{
    self.ring = map->first_page;
    self.view = map->view ? map->view : map->first_page;
    self.slot_mask = (uint16_t)((map->view ? map->view_slots : FIRST_PAGE_SLOTS) - 1);
}

RingMap *ring_map_take(uint32_t index)
{
    RingMap *map = ring_map_find(index) ?: map_first_page(index);
    if (map)
        use(map);
    return map;
}

static RingMap *own_map(void)
{
    for (uint32_t index = 0; index < MAX_RINGS; index++) {
        RingMap *map = ring_map_find(index);
        if (map && map->first_page == self.ring)
            return map;
    }
    return NULL;
}

static size_t view_bytes(uint32_t slots)
{
    return (offsetof(Ring, slots) + slots * sizeof(Slot) + PAGE_BYTES - 1) & -(size_t)PAGE_BYTES;
}

static size_t reserved_bytes(uint32_t slots)
{
    return slots > ESSENTIAL_SLOTS ? view_bytes(slots) : 0;
}

bool ring_map_grow(uint64_t slots)
{
    uint32_t wanted = ESSENTIAL_SLOTS;
    while (wanted < slots && wanted < RING_SLOTS)
        wanted *= GROWTH;
    const size_t more = reserved_bytes(wanted) - reserved_bytes(self.slot_mask + 1U);
    if (more && !own_memory_reserve(&quota, more, SHARE_OF_LIMIT))
        return false;
    RingMap *map = own_map();
    /* Hidden while it moves, or a child that another thread forks would have a stale address. */
    Ring *former = atomic_exchange(&map->view, NULL);
    const long view = former ? KERNEL(mremap, former, view_bytes(map->view_slots),
                                      view_bytes(wanted), MREMAP_MAYMOVE)
                             : (long)map_again(self.ring, view_bytes(wanted));
    if (view > 0)
        map->view_slots = wanted;
    else
        quota -= more;
    map->view = view > 0 ? (Ring *)view : former;
    use(map);
    return view > 0;
}

static void unmap_view(RingMap *map)
{
    Ring *view = atomic_exchange(&map->view, NULL);
    if (!view)
        return;
    KERNEL(munmap, view, view_bytes(map->view_slots));
    quota -= reserved_bytes(map->view_slots);
}

void ring_map_shrink(void)
{
    if (self.view == self.ring)
        return;
    RingMap *map = own_map();
    KERNEL(madvise, (char *)self.view + PAGE_BYTES, view_bytes(map->view_slots) - PAGE_BYTES,
           MADV_REMOVE);
    unmap_view(map);
    use(map);
}

bool ring_map_allows_marks(void)
{
    return !shim.has_rseq && RELAXED(retired_views) < MOST_RETIRED_VIEWS &&
           sandbox_allows(SYS_mremap,
                          KERNEL_ARGUMENTS(0, 0, 0, MREMAP_MAYMOVE | MREMAP_FIXED, 0, 0));
}

/* An mmap with MAP_FIXED may fail after it has unmapped what was there. */
static bool replace_with_private_memory(void *start, size_t bytes)
{
    void *memory = own_memory_map(bytes);
    const bool is_replaced =
        memory && KERNEL(mremap, memory, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, start) > 0;
    if (memory && !is_replaced)
        KERNEL(munmap, memory, bytes);
    return is_replaced;
}

bool ring_map_retire_marked_view(void)
{
    if (LIKELY(!((uintptr_t)self.view & VIEW_MARK)))
        return true;
    Ring *view = (Ring *)((uintptr_t)self.view - VIEW_MARK);
    /* A mark that a jump left behind may be older than a reset. */
    RingMap *map = own_map();
    if (!map || map->view != view || map->tid != self.tid) {
        self.view = view;
        return true;
    }
    map->view = NULL;
    if (!replace_with_private_memory(view, view_bytes(map->view_slots))) {
        map->view = view;
        return false;
    }
    retired_views++;
    use(map);
    return true;
}

void ring_map_unlock_all(void)
{
    for (uint32_t index = 0; index < shim.ring_limit; index++) {
        const RingMap *map = ring_map_find(index);
        if (!map)
            continue;
        KERNEL(munlock, map->first_page, PAGE_BYTES);
        const Ring *view = map->view;
        if (view)
            KERNEL(munlock, view, view_bytes(map->view_slots));
    }
}

void ring_map_reset(void)
{
    for (uint32_t index = 0; index < MAX_RINGS; index++) {
        RingMap *map = ring_map_find(index);
        if (!map)
            continue;
        unmap_view(map);
        KERNEL(munmap, map->first_page, PAGE_BYTES);
        *map = (RingMap){.holder = 0};
    }
}
